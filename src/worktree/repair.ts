import { join } from "node:path";
import { contains, resolveCommit } from "../git/objects.js";
import { CrewError } from "../system/errors.js";
import { branchTip, resumeMove } from "./branch.js";
import { listCheckouts } from "./checkouts.js";
import { adminsOf, reattach, relink } from "./folder.js";
import { recordSetup } from "./provision/setup.js";
import type { Repo } from "./repo.js";
import { rescueCommits } from "./rescue.js";
import { branchOf, lstat, Site } from "./site.js";
import { clearStaleLocks } from "./stale-locks.js";
import { targetTip } from "./target.js";

/** Makes git work again in a folder that is present, and changes none of the task's files. Returns what it put right. */
export async function mend(site: Site): Promise<string[]> {
  const notes: string[] = [];
  if (!site.hasGitDir) {
    await branchTip(site);
    await reattach(site);
    notes.push("Git had lost its records of the worktree. They were made anew, and its files kept.");
  }
  const relinked = relink(site);
  if (relinked) notes.push(relinked);
  for (const lock of await clearStaleLocks(site)) notes.push(`A killed git had left ${lock} behind. It was removed.`);
  await recordSetup(site);
  await resumeMove(site);
  return notes;
}

/** Registers again a task whose entry was deleted while its branch lives on. Null if there is no such branch. */
export async function adopt(repo: Repo, taskId: string): Promise<Site | null> {
  const ref = `refs/heads/${branchOf(taskId)}`;
  const tip = await resolveCommit(repo.git, ref);
  if (!tip || repo.registry.read(taskId)) return null;
  const path = join(repo.root, taskId);
  const [admin = null] = adminsOf(repo, path);
  if (lstat(path) && admin === null) return null;
  const other = (await listCheckouts(repo)).find((checkout) => checkout.ref === ref && checkout.path !== path);
  if (other && lstat(other.path)) {
    throw new CrewError(
      `${branchOf(taskId)} is checked out in ${other.path}, outside ${repo.root}. Switch that to another branch.`,
    );
  }
  const target = await targetTip(repo);
  const base = (await repo.git.maybe(["merge-base", tip.commit, target.commit])) ?? target.commit;
  const fields = { taskId, project: repo.project.id, repository: repo.commonDir, admin, base, tip: base };
  return new Site(repo, taskId, repo.registry.write(taskId, { ...fields, stage: "provisioning" }));
}

/** The git dir of a folder that is gone may be all that still holds the commits made off the branch. */
export async function rescueDetachedHead(site: Site): Promise<string | null> {
  if (!site.hasGitDir) return null;
  const git = site.repo.git.at(site.gitDir, site.gitDir);
  if ((await git.maybe(["symbolic-ref", "-q", "HEAD"])) !== null) return null;
  const head = await resolveCommit(git, "HEAD");
  if (!head || (await contains(git, (await branchTip(site)).commit, head.commit))) return null;
  return rescueCommits(site, [head.commit], "The worktree was deleted while it was on a detached HEAD.");
}
