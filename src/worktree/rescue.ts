import { commitTree, contains, differences, requireCommit, resolveCommit } from "../git/objects.js";
import { digest } from "../system/digest.js";
import type { Rescue } from "./contract.js";
import { withoutProvisioned } from "./provision/history.js";
import { Provisioned } from "./provision/provisioned.js";
import type { Repo } from "./repo.js";
import type { Site } from "./site.js";
import { type Snapshot, statusOnCopy, undo, withScratchIndex } from "./snapshot.js";

const RESCUES = "refs/crew/rescue";

/** Saves the files as they are, on top of HEAD, with the branch and whatever was only staged as further parents. */
export async function rescueWorktree(site: Site, snapshot: Snapshot, why: string): Promise<string> {
  const tip = await resolveCommit(site.repo.git, site.ref);
  const heads = [snapshot.head ?? [], tip?.commit ?? []].flat();
  return save(site, why, await withAccepted(site, heads), snapshot.tree, await stagedTree(site, snapshot));
}

export function rescueCommits(site: Site, commits: readonly string[], why: string): Promise<string> {
  return save(site, why, commits, null, null);
}

/** Adds the last tip that Crew accepted, if the branch was reset away from it. */
export async function withAccepted(site: Site, heads: readonly string[]): Promise<string[]> {
  const { tip } = site.entry;
  for (const head of heads) if (await contains(site.repo.git, head, tip)) return [...heads];
  return [...heads, tip];
}

/** The ref is named for what it holds, so a rescue that is repeated after a crash is made once. */
async function save(site: Site, why: string, heads: readonly string[], files: string | null, staged: string | null) {
  const { git } = site.repo;
  const ref = `${RESCUES}/${site.taskId}/${digest([[...new Set(heads)], files, staged]).slice(0, 12)}`;
  if (await resolveCommit(git, ref)) return ref;
  const parents: string[] = [];
  for (const head of new Set(heads)) parents.push(await withoutProvisioned(site, head));
  const tree = files ?? (await requireCommit(git, parents[0] ?? site.entry.tip)).tree;
  if (staged)
    parents.push(await commitTree(git, { tree: staged, parents: parents.slice(0, 1), message: "What was staged" }));
  await git.text(["update-ref", ref, await commitTree(git, { tree, parents, message: why.trim() || "Rescued" })]);
  return ref;
}

async function stagedTree(site: Site, { entries, head }: Snapshot): Promise<string | null> {
  if (!entries.some(({ onlyStaged }) => onlyStaged) || entries.some(({ kind }) => kind === "unmerged")) return null;
  return withScratchIndex(site, async (git, file) => {
    await statusOnCopy(site, git, file, false);
    const provisioned = new Provisioned(site);
    const staged = await git.text(["write-tree"]);
    const changes = await differences(git, site.entry.tip, staged);
    const tree = await undo(
      git,
      changes.filter((change) => provisioned.has(change)),
    );
    return head && tree === (await requireCommit(git, head)).tree ? null : tree;
  });
}

/** Oldest first. */
export async function listRescues(repo: Repo, taskId?: string): Promise<Rescue[]> {
  const format = "--format=%(refname) %(objectname) %(committerdate:unix) %(contents)%00";
  const listing = await repo.git.text(["for-each-ref", "--sort=committerdate", format, RESCUES]);
  const rescues = [...listing.matchAll(/(refs\/crew\/rescue\/([^/\s]+)\/\S+) (\w+) (\d+) ([^\0]*)\0/g)].map(
    ([, ref = "", task = "", commit = "", seconds, why = ""]) => {
      return { taskId: task, ref, commit, why: why.trim(), savedAt: new Date(Number(seconds) * 1000).toISOString() };
    },
  );
  return rescues.filter((rescue) => taskId === undefined || rescue.taskId === taskId);
}
