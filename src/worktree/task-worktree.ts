import { changedPaths, describeChange, overlaps, requireCommit, resolveCommit } from "../git/objects.js";
import { accept } from "./accept.js";
import { branchTip, disorderOf, moveTo } from "./branch.js";
import type { TaskWorktree } from "./contract.js";
import { baseOf, makeUsable, mergeTarget, revert } from "./merge.js";
import { hasStrayFiles } from "./provision/ignored-files.js";
import { provisionAgain } from "./provision/setup.js";
import { mend } from "./repair.js";
import { rescueCommits, rescueWorktree } from "./rescue.js";
import type { Site } from "./site.js";
import { takeSnapshot } from "./snapshot.js";
import { reclaimTarget } from "./stray-commits.js";

export function taskWorktree(site: Site): TaskWorktree {
  const { repo } = site;
  const tree = async () => {
    if (!site.present) return repo.git.text(["mktree"]);
    if (!site.hasGitDir) await makeUsable(site);
    return (await takeSnapshot(site)).tree;
  };
  const head = async () => {
    const tip = await branchTip(site);
    return { ...tip, base: await baseOf(site, tip.commit) };
  };
  return {
    path: site.path,
    branch: site.branch,
    cwd: site.cwd,
    roots: [{ id: repo.project.id, path: site.path }],
    snapshot: async () => ({ [repo.project.id]: await tree() }),
    tree,
    head,
    hasStrayFiles: () => hasStrayFiles(site),
    provisionAgain: () => provisionAgain(site),
    accept: (message) => accept(site, message),
    restore: (commit, why) => restore(site, commit, why),
    save: (why) => save(site, why),
    async change() {
      const { base, commit } = await head();
      return describeChange(site.gitIfUsable, base, commit);
    },
    async unchangedSince(commit, paths) {
      const since = await resolveCommit(repo.git, commit);
      if (!since) return [];
      const changed = await changedPaths(repo.git, since.commit, site.ref);
      return paths.filter((path) => !changed.some((other) => overlaps(path, other)));
    },
    mergeTarget: () => mergeTarget(site),
    revert: (commits, message) => revert(site, commits, message),
  };
}

async function restore(site: Site, revision: string, why: string): Promise<string | null> {
  const wanted = await requireCommit(site.repo.git, revision);
  const wasDeleted = !site.present;
  await makeUsable(site);
  const snapshot = await takeSnapshot(site, { thorough: true });
  const differs = snapshot.tree !== wanted.tree || snapshot.head !== wanted.commit || disorderOf(site, snapshot);
  const rescue = differs ? await rescueWorktree(site, snapshot, why) : null;
  for (const note of await reclaimTarget(site.repo)) site.repo.host.warn(note);
  if (!differs) return wasDeleted ? rescueCommits(site, [wanted.commit], why) : null;
  // Any other commit than the recorded tip has to be vetted again before it can land.
  const { tip, base } = site.entry;
  const met = tip === wanted.commit ? base : await baseOf(site, wanted.commit);
  await moveTo(site, snapshot, wanted.commit, tip === wanted.commit ? {} : { tip: met, base: met });
  return rescue;
}

async function save(given: Site, why: string): Promise<string | null> {
  // This is what a worker does when it has been told to stop.
  const site = given.uncancellable();
  if (!site.present) return null;
  if (!site.hasGitDir) await mend(site);
  const snapshot = await takeSnapshot(site, { thorough: true });
  const unsaved = snapshot.tree !== snapshot.headTree || snapshot.branch !== site.branch;
  return unsaved ? rescueWorktree(site, snapshot, why) : null;
}
