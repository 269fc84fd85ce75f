import { join } from "node:path";
import { contains, resolveCommit } from "../git/objects.js";
import { removeStaleLocks } from "../git/stale-locks.js";
import { CrewError } from "../system/errors.js";
import { lstat } from "../system/files.js";
import { branchTip, resumeMove } from "./branch.js";
import { listCheckouts } from "./checkouts.js";
import { adminsOf, reattach, relink } from "./folder.js";
import { endIsolation } from "./isolation.js";
import { OwnedWorktree } from "./owned.js";
import { namesIn } from "./pool/bin.js";
import { type Repo, targetTip } from "./repo.js";
import { rescueCommits } from "./rescue.js";
import { recordSetup } from "./setup.js";
import { findTaskBranch } from "./task-branch.js";
import { findKept } from "./uncommitted.js";

/** Makes git work again in a folder that is present, and changes none of the task's files. Returns what it put right. */
export async function repair(owned: OwnedWorktree): Promise<string[]> {
  const notes: string[] = [];
  await endIsolation(owned);
  if (!owned.hasGitDir) {
    await branchTip(owned);
    await reattach(owned);
    notes.push("Git had lost its records of the worktree. They were made anew, and its files kept.");
  }
  const relinked = relink(owned);
  if (relinked) notes.push(relinked);
  for (const lock of await clearStaleLocks(owned)) notes.push(`A killed git had left ${lock} behind. It was removed.`);
  await recordSetup(owned);
  await resumeMove(owned);
  return notes;
}

/** Registers again a task whose entry was deleted while its branch lives on. Null if there is no such branch. */
export async function adopt(repo: Repo, taskId: string): Promise<OwnedWorktree | null> {
  const tip = await findTaskBranch(repo, taskId);
  if (!tip || repo.registry.read(taskId)) return null;
  const ref = `refs/heads/${tip.prefix}${taskId}`;
  const path = join(repo.root, taskId);
  const [admin = null] = adminsOf(repo, path);
  if (lstat(path) && admin === null) return null;
  const other = (await listCheckouts(repo)).find((checkout) => checkout.ref === ref && checkout.path !== path);
  if (other && lstat(other.path)) {
    throw new CrewError(
      `${tip.prefix}${taskId} is checked out in ${other.path}, outside ${repo.root}. Switch that to another branch.`,
    );
  }
  const target = await targetTip(repo);
  const base = (await repo.git.maybe(["merge-base", tip.commit, target.commit])) ?? target.commit;
  const fields = { taskId, project: repo.project.id, repository: repo.commonDir, admin, base, tip: base };
  const kept = await findKept(repo, taskId);
  const entry = repo.registry.write(taskId, { ...fields, kept, branchPrefix: tip.prefix, stage: "provisioning" });
  return new OwnedWorktree(repo, taskId, entry);
}

/** The git dir of a folder that is gone may be all that still holds the commits made off the branch. */
export async function rescueDetachedHead(owned: OwnedWorktree): Promise<string | null> {
  if (!owned.hasGitDir) return null;
  const git = owned.repo.git.at(owned.gitDir, owned.gitDir);
  if ((await git.maybe(["symbolic-ref", "-q", "HEAD"])) !== null) return null;
  const head = await resolveCommit(git, "HEAD");
  if (!head || (await contains(git, (await branchTip(owned)).commit, head.commit))) return null;
  return rescueCommits(owned, [head.commit], "The worktree was deleted while it was on a detached HEAD.");
}

/** Clears the locks that a killed git left on the worktree's own index and branch. A git that still runs is waited for. */
export function clearStaleLocks({ repo, gitDir, ref, path }: OwnedWorktree): Promise<string[]> {
  return removeStaleLocks(repo.host, [path], () => [
    ...namesIn(gitDir).flatMap((name) => (name.endsWith(".lock") ? join(gitDir, name) : [])),
    join(repo.commonDir, `${ref}.lock`),
  ]);
}
