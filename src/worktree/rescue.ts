import { commitTree, contains, differences, parseRaw, requireCommit, resolveCommit } from "../git/objects.js";
import { digest } from "../system/digest.js";
import type { Rescue } from "./contract.js";
import type { OwnedWorktree } from "./owned.js";
import type { Repo } from "./repo.js";
import { meetingPoint, Provisioned, type Snapshot, statusOnCopy, undo, withScratchIndex } from "./snapshot.js";

export const RESCUES = "refs/crew/rescue";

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
    const tree = await undo(git, await provisioned.among(changes));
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

/** `head` itself, or a copy of its history from which every provisioned file that someone committed is gone. */
export async function historyWithoutProvisioned(owned: OwnedWorktree, head: string, sign = false): Promise<string> {
  const { git } = owned.repo;
  const { tip, base } = owned.entry;
  if (head === tip) return head;
  const provisioned = new Provisioned(owned);
  const range = ["--ignore-missing", head, "--not", tip, base, (await owned.repo.target()).ref];
  const listing = await git.text(["rev-list", "--reverse", "--topo-order", "--parents", ...range]);
  const commits = listing
    .split("\n")
    .filter(Boolean)
    .map((line) => line.split(" "));
  if (commits.length === 0) return head;
  const input = commits.map(([commit]) => `${commit}\n`).join("");
  const touched = await git.fields(["diff-tree", "--stdin", "-r", "-m", "-z", "--root", "--no-commit-id"], { input });
  if ((await provisioned.among(parseRaw(touched))).length === 0) return head;

  const copies = new Map<string, string>();
  for (const [commit = "", ...oldParents] of commits) {
    const from = (await meetingPoint(owned, commit)) ?? base;
    const unwanted = await provisioned.among(await differences(git, from, commit));
    const parents = oldParents.map((parent) => copies.get(parent) ?? parent);
    if (unwanted.length === 0 && !oldParents.some((parent) => copies.has(parent))) continue;
    const tree = await withScratchIndex(owned, async (scratch) => {
      await scratch.text(["read-tree", commit]);
      return undo(scratch, unwanted);
    });
    const about = await git.text(["rev-list", "-1", "--no-commit-header", "--format=%an%n%ae%n%aI%n%B", commit]);
    const [name = "", email = "", date = "", ...message] = about.split("\n");
    const env = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date };
    copies.set(commit, await commitTree(git, { tree, parents, message: message.join("\n"), sign, env }));
  }
  return copies.get(head) ?? head;
}
