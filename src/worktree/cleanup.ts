import { existsSync } from "node:fs";
import { type Commit, contains, differences, mergeBase, requireCommit, resolveCommit } from "../git/objects.js";
import { crashPoint } from "../system/crash-point.js";
import { messageOf } from "../system/errors.js";
import { listCheckouts } from "./checkouts.js";
import type { Cleanup, Rescue } from "./contract.js";
import { removeFolder } from "./folder.js";
import { mergeWithTarget } from "./merge.js";
import { recycleFolder } from "./pool/return-to-pool.js";
import { tearDown } from "./provision/setup.js";
import { adopt, mend, rescueDetachedHead } from "./repair.js";
import type { Repo } from "./repo.js";
import { listRescues, rescueCommits, rescueWorktree, withAccepted } from "./rescue.js";
import { branchOf, findSite, lstat, type Site } from "./site.js";
import { takeSnapshot, undeclaredRepositories } from "./snapshot.js";
import { clearStaleLocks } from "./stale-locks.js";
import { reclaimTarget } from "./stray-commits.js";
import { nestedProblem, strandedCommits, unsavableFiles } from "./submodules.js";
import { targetTip } from "./target.js";
import { removeAbandonedCheckouts } from "./throwaway.js";

const WHY = "The worktree was removed, and this work was not on the target.";

/** Only the branch is made, in one step. `prepare` adopts it. */
export async function revive(repo: Repo, taskId: string, since: Date): Promise<string | null> {
  const ref = `refs/heads/${branchOf(taskId)}`;
  if (repo.registry.read(taskId) || (await resolveCommit(repo.git, ref))) return null;
  // A commit's time is in whole seconds.
  const isRecent = ({ savedAt }: Rescue) => Date.parse(savedAt) > since.getTime() - 1000;
  const rescue = (await listRescues(repo, taskId)).findLast((one) => one.why === WHY && isRecent(one));
  if (!rescue || !(await mergeBase(repo.git, rescue.commit, (await targetTip(repo)).commit))) return null;
  const [saved, tip] = [
    await requireCommit(repo.git, rescue.commit),
    await resolveCommit(repo.git, `${rescue.commit}^`),
  ];
  await repo.git.text(["update-ref", ref, tip?.tree === saved.tree ? tip.commit : saved.commit, ""]);
  return rescue.ref;
}

/** Whatever goes wrong, the rest stays where it is, and another call goes on from there. */
export async function cleanup(repo: Repo, taskId: string): Promise<Cleanup> {
  const registered = findSite(repo, taskId);
  try {
    await removeAbandonedCheckouts(repo, taskId);
    const site = registered ?? (await adopt(repo, taskId));
    return site ? await remove(site) : { kind: "absent" };
  } catch (error) {
    repo.host.signal?.throwIfAborted();
    return { kind: "kept", reason: messageOf(error) };
  }
}

async function remove(site: Site): Promise<Cleanup> {
  const { repo } = site;
  const { stage } = site.entry;
  const hasFiles = site.present && stage !== "creating";
  // A worktree that git was killed in the middle of adding can make it fail to list any.
  if (stage === "creating") await removeFolder(site);
  if (hasFiles) await mend(site);
  else await clearStaleLocks(site);
  const [tip, checkouts] = await Promise.all([resolveCommit(repo.git, site.ref), listCheckouts(repo)]);
  const user = checkouts.find(({ ref, path }) => ref === site.ref && path !== site.path && existsSync(path));
  if (user)
    return { kind: "kept", reason: `${site.branch} is checked out in ${user.path}. Switch that to another branch.` };

  const saved = hasFiles ? await saveFiles(site, tip) : await saveBranch(site, tip);
  if (saved.kind === "kept") return saved;
  for (const note of await reclaimTarget(repo)) repo.host.warn(note);
  crashPoint("cleanup:rescued");
  // After the rescue, so that teardown can neither destroy work nor pass its own files off as work.
  if (hasFiles && stage !== "removing") await tearDown(site);
  site.update({ stage: "removing" });
  crashPoint("cleanup:torn-down");
  await (hasFiles && stage === "ready" ? recycleFolder(site) : removeFolder(site));
  crashPoint("cleanup:folder-removed");
  if (tip) await repo.lock("metadata", () => repo.git.text(["update-ref", "--no-deref", "-d", site.ref, tip.commit]));
  crashPoint("cleanup:branch-deleted");
  if (lstat(site.path)) return { kind: "kept", reason: `${site.path} came back. End whatever still writes to it.` };
  repo.registry.remove(site.name);
  return saved;
}

async function saveFiles(site: Site, tip: Commit | null): Promise<Cleanup> {
  const snapshot = await takeSnapshot(site, { thorough: true });
  const changes = await differences(site.git, site.entry.base, snapshot.tree);
  const problems = [
    ...(await undeclaredRepositories(site, changes)).map((path) => nestedProblem(site, path)),
    ...(await unsavableFiles(site, snapshot)),
    ...(await strandedCommits(site, changes)),
  ];
  if (problems.length > 0) return { kind: "kept", reason: problems.join(" ") };
  const committed =
    tip &&
    snapshot.head === tip.commit &&
    snapshot.tree === tip.tree &&
    !snapshot.entries.some(({ onlyStaged }) => onlyStaged);
  return {
    kind: "removed",
    rescue: committed && (await isOnTarget(site, tip)) ? null : await rescueWorktree(site, snapshot, WHY),
  };
}

async function saveBranch(site: Site, tip: Commit | null): Promise<Cleanup> {
  const problems = site.entry.stage === "creating" ? [] : await strandedCommits(site);
  if (problems.length > 0) return { kind: "kept", reason: problems.join(" ") };
  const detached = site.entry.stage === "removing" ? null : await rescueDetachedHead(site);
  const last = tip ?? (site.entry.stage === "removing" ? null : await resolveCommit(site.repo.git, site.entry.tip));
  const rescue =
    !last || (await isOnTarget(site, last))
      ? detached
      : await rescueCommits(site, await withAccepted(site, [last.commit]), WHY);
  return { kind: "removed", rescue };
}

/** A squash leaves no trace of the branch in the target's history, so the entry says which commit carried it. */
async function isOnTarget(site: Site, tip: Commit): Promise<boolean> {
  const { git } = site.repo;
  const { base, landings, tip: accepted } = site.entry;
  // A branch that was reset to an earlier commit has dropped work that Crew accepted.
  if (!(await contains(git, tip.commit, accepted))) return false;
  if (tip.commit === base) return true;
  const { ref } = await site.repo.target();
  for (const landing of landings.toReversed()) {
    if (landing.tip === tip.commit && (await contains(git, ref, landing.commit))) return true;
  }
  const target = await targetTip(site.repo);
  const merge = await mergeWithTarget(site, tip, target).catch(() => null);
  return merge?.tree === target.tree && merge.conflicts.length === 0;
}
