import { commitTree, contains, differences, requireCommit, resolveCommit } from "../git/objects.js";
import { digest } from "../system/digest.js";
import type { Rescue } from "./contract.js";
import type { OwnedWorktree } from "./owned.js";
import { historyWithoutProvisioned } from "./provision/history.js";
import { Provisioned } from "./provision/provisioned.js";
import type { Repo } from "./repo.js";
import { type Snapshot, statusOnCopy, undo, withScratchIndex } from "./snapshot.js";

const RESCUES = "refs/crew/rescue";

/** Saves the files as they are, on top of HEAD, with the branch and whatever was only staged as further parents. */
export async function rescueWorktree(owned: OwnedWorktree, snapshot: Snapshot, why: string): Promise<string> {
  const tip = await resolveCommit(owned.repo.git, owned.ref);
  const heads = [snapshot.head ?? [], tip?.commit ?? []].flat();
  return save(owned, why, await withAccepted(owned, heads), snapshot.tree, await stagedTree(owned, snapshot));
}

export function rescueCommits(owned: OwnedWorktree, commits: readonly string[], why: string): Promise<string> {
  return save(owned, why, commits, null, null);
}

/** Adds the last tip that Crew accepted, if the branch was reset away from it. */
export async function withAccepted(owned: OwnedWorktree, heads: readonly string[]): Promise<string[]> {
  const { tip } = owned.entry;
  for (const head of heads) if (await contains(owned.repo.git, head, tip)) return [...heads];
  return [...heads, tip];
}

/** The ref is named for what it holds, so a rescue that is repeated after a crash is made once. */
async function save(
  owned: OwnedWorktree,
  why: string,
  heads: readonly string[],
  files: string | null,
  staged: string | null,
) {
  const { git } = owned.repo;
  const ref = `${RESCUES}/${owned.taskId}/${digest([[...new Set(heads)], files, staged]).slice(0, 12)}`;
  if (await resolveCommit(git, ref)) return ref;
  const parents: string[] = [];
  for (const head of new Set(heads)) parents.push(await historyWithoutProvisioned(owned, head));
  const tree = files ?? (await requireCommit(git, parents[0] ?? owned.entry.tip)).tree;
  if (staged)
    parents.push(await commitTree(git, { tree: staged, parents: parents.slice(0, 1), message: "What was staged" }));
  await git.text(["update-ref", ref, await commitTree(git, { tree, parents, message: why.trim() || "Rescued" })]);
  return ref;
}

async function stagedTree(owned: OwnedWorktree, { entries, head }: Snapshot): Promise<string | null> {
  if (!entries.some(({ onlyStaged }) => onlyStaged) || entries.some(({ kind }) => kind === "unmerged")) return null;
  return withScratchIndex(owned, async (git, file) => {
    await statusOnCopy(owned, git, file, false);
    const provisioned = new Provisioned(owned);
    const staged = await git.text(["write-tree"]);
    const changes = await differences(git, owned.entry.tip, staged);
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
