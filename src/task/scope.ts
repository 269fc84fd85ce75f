import type { Task } from "../api/task.js";
import type { Command } from "../system/command.js";
import type { Environment } from "../system/environment.js";
import type { Root } from "../worktree/contract.js";

/** One criterion that the reviewer must certify, at coordinates that never change. */
export interface Requirement {
  specId: string;
  criterionIndex: number;
  text: string;
}

export interface PlannedCheck {
  repositoryId: string;
  command: Command;
}

/** What a change must achieve, where, and which checks its owner has set. */
export interface SpecScope {
  /** Each with the folder in which its checks start. */
  repositories: readonly Root[];
  requirements: readonly Requirement[];
  checks: readonly PlannedCheck[];
}

/** A run in the user's own checkouts, which takes the place of the project and its worktrees. */
export interface InPlaceRun extends SpecScope {
  change: string;
  /** What was asked for, as the agents read it. */
  request: string;
  /** The repository that holds `openspec/`. */
  artifactRoot: string;
  /** What the checks inherit. */
  env: Environment;
}

export function requirementsOf(specId: string, criteria: readonly string[], fallback: string): Requirement[] {
  return (criteria.length > 0 ? criteria : [fallback]).map((text, criterionIndex) => ({
    specId,
    criterionIndex,
    text,
  }));
}

export function requirementsOfTask({ acceptance, description, title }: Task): Requirement[] {
  return requirementsOf("task", acceptance, description.trim() || title);
}
