import type { Change } from "../../git/objects.js";
import type { CheckResult } from "../../step-kit/checks.js";
import type { AgentCall } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import type { Fault } from "../../step-kit/writing.js";
import type { Command } from "../../system/command.js";
import { digest } from "../../system/digest.js";
import type { SpecScope } from "../../task/scope.js";
import type { TaskWorktree } from "../../worktree/contract.js";
import type { Candidate, Workspace } from "../../worktree/workspace.js";

/** The files as they stand, by the hash that receipts name. */
export interface Current {
  kind: "current";
  subject: string;
}

export type RunCheck = (command: Command, cwd: string) => Promise<CheckResult>;

/** All that differs between working in a task's worktree and in the user's own checkouts. */
export interface StepWorkspace {
  kind: "workspace";
  scope: SpecScope;
  files: Workspace;
  /** Only a worktree has a target branch to conflict with, or to be red. */
  worktree?: TaskWorktree;
  /** What a writing agent must know of the place. */
  rules: string[];
  current(): Promise<Current | Outcome>;
  /** Runs work that may only read. If the files change all the same, that is the outcome. */
  reading(work: () => Promise<Outcome>): Promise<Outcome>;
  /** Runs the checks, and says which files they vouch for. */
  checking<T>(work: (run: RunCheck) => Promise<T>): Promise<(Current & { value: T }) | Outcome>;
  /** Makes what was written part of the candidate. */
  keep(message: string): Promise<Current | Fault | Outcome>;
  /** The whole of the work so far, for each repository. */
  changes(): Promise<{ id: string; change: Change }[]>;
}

/** One repository's candidate is named by its tree, as in every other workflow. */
export function subjectOf(candidate: Candidate): string {
  const [only, ...others] = Object.values(candidate);
  return only !== undefined && others.length === 0 ? only : digest(candidate);
}

/** The part of an agent call that puts it in the workspace. */
export function inWorkspace({ files }: StepWorkspace, ownTools: "read" | "all"): Omit<AgentCall, "prompt"> {
  const roots = files.roots.map(({ path }) => path);
  return { cwd: files.cwd, roots: roots.includes(files.cwd) ? [...new Set([files.cwd, ...roots])] : roots, ownTools };
}
