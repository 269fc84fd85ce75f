// A task's branch is a prefix and the task's id. The registry's entry keeps the prefix that the task began with.
import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_BRANCH_PREFIX } from "../api/project.js";
import { resolveCommit } from "../git/objects.js";
import { readIfThere } from "../system/files.js";
import { endIsolation } from "./isolation.js";
import { findOwned } from "./owned.js";
import type { Repo } from "./repo.js";

const prefixesFile = ({ crewDir }: Repo) => join(crewDir, "branch-prefixes");

/** Every prefix that the repository's tasks have had. A branch under any other is the user's, whatever it ends in. */
export function knownPrefixes(repo: Repo): string[] {
  return [...new Set([repo.project.branch_prefix, ...recordedPrefixes(repo)])];
}

function recordedPrefixes(repo: Repo): string[] {
  return [DEFAULT_BRANCH_PREFIX, ...(readIfThere(prefixesFile(repo))?.split("\n").filter(Boolean) ?? [])];
}

/** Call it before making a branch under `prefix`, so that the branch can be found without its entry. */
export function recordPrefix(repo: Repo, prefix = repo.project.branch_prefix): string {
  if (recordedPrefixes(repo).includes(prefix)) return prefix;
  mkdirSync(repo.crewDir, { recursive: true });
  appendFileSync(prefixesFile(repo), `\n${prefix}\n`);
  return prefix;
}

/** The task's branch, under whichever of those prefixes it is. */
export async function findTaskBranch(repo: Repo, taskId: string): Promise<{ prefix: string; commit: string } | null> {
  for (const prefix of knownPrefixes(repo)) {
    const tip = await resolveCommit(repo.git, `refs/heads/${prefix}${taskId}`);
    if (tip) return { prefix, commit: tip.commit };
  }
  return null;
}

/** The prefix that the task's branch has, or will have. */
export function prefixOf(repo: Repo, taskId: string): string {
  return findOwned(repo, taskId)?.entry.branchPrefix ?? repo.project.branch_prefix;
}

/** Gives the task's branch the project's present prefix. False if it has that already. It can be repeated. */
export async function renameBranch(repo: Repo, taskId: string): Promise<boolean> {
  const owned = findOwned(repo, taskId);
  if (!owned || owned.entry.branchPrefix === repo.project.branch_prefix) return false;
  await endIsolation(owned);
  const branchPrefix = recordPrefix(repo);
  const ref = `refs/heads/${branchPrefix}${taskId}`;
  const tip = await resolveCommit(repo.git, owned.ref);
  // `git branch --move` would write the repository's config.
  if (tip) await repo.git.text(["update-ref", ref, tip.commit]);
  if (tip && owned.usable && (await owned.git.maybe(["symbolic-ref", "-q", "HEAD"])) === owned.ref) {
    await owned.git.text(["symbolic-ref", "HEAD", ref]);
  }
  owned.update({ branchPrefix });
  if (tip) await repo.lock("metadata", () => repo.git.text(["update-ref", "-d", owned.ref, tip.commit]));
  repo.host.warn(`The task's branch was ${owned.branch}, which was refused. It is now ${branchPrefix}${taskId}.`);
  return true;
}
