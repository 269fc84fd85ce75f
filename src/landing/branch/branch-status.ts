import type { Git } from "../../git/git.js";
import { changedPaths, contains, mergeBase, mergeCommits, resolveCommit } from "../../git/objects.js";
import type { Arrived, BranchStatus, RemoteBranch } from "../../worktree/branch-delivery.js";
import type { Repo } from "../../worktree/repo.js";
import { fetchTarget, targetTip } from "../../worktree/target.js";
import { fetchBranch, trackingRef } from "./remote-branch.js";

/** Each commit that might be the squashed branch costs one trial merge, every time that the target is searched. */
const MOST_CANDIDATES = 200;
const MOST_PATHS = 200;
const LONGEST_REBASE = 1000;

export async function find(repo: Repo, remote: RemoteBranch): Promise<BranchStatus> {
  const fetched = await fetchBranch(repo, remote.branch);
  if (fetched.kind === "unreachable") return fetched;
  const reason = await fetchTarget(repo);
  if (reason) return { kind: "unreachable", reason };
  const target = (await targetTip(repo)).commit;
  const heads = await headsOf(repo, remote);
  for (const head of heads) {
    const commit = (await contains(repo.git, target, head))
      ? await mergedAt(repo.git, target, head)
      : await copiedAt(repo.git, target, head);
    if (commit) return arrived(repo.git, commit, heads, remote.base);
  }
  return { kind: "absent" };
}

export async function confirm(repo: Repo, remote: RemoteBranch, name: string): Promise<BranchStatus> {
  const fetched = await fetchBranch(repo, remote.branch);
  if (fetched.kind === "unreachable") return fetched;
  const reason = await fetchTarget(repo);
  if (reason) return { kind: "unreachable", reason };
  const found = await resolveCommit(repo.git, name);
  if (!found || !(await contains(repo.git, (await targetTip(repo)).commit, found.commit))) return { kind: "absent" };
  return arrived(repo.git, found.commit, await headsOf(repo, remote), remote.base);
}

/** The branch as last seen on the remote, with whatever others pushed, and then as Crew left it. */
async function headsOf(repo: Repo, { branch, head }: RemoteBranch): Promise<string[]> {
  const names = [await trackingRef(repo, branch), ...(head ? [head] : [])];
  const found = await Promise.all(names.map((name) => resolveCommit(repo.git, name)));
  return [...new Set(found.flatMap((one) => one?.commit ?? []))];
}

/** The first commit of the target's own line that has `head` in its history. */
async function mergedAt(git: Git, target: string, head: string): Promise<string> {
  const descendants = new Set(await lines(git, ["rev-list", "--ancestry-path", `${head}..${target}`]));
  const line = await lines(git, ["rev-list", "--first-parent", "--parents", `${head}..${target}`]);
  const [commit, parent] = line.map((row) => row.split(" ")).findLast(([one = ""]) => descendants.has(one)) ?? [];
  return commit === undefined || parent === head ? head : commit;
}

/** The first commit of the target to which the branch would add nothing, as after a squash or a rebase. */
async function copiedAt(git: Git, target: string, head: string): Promise<string | undefined> {
  const base = await git.maybe(["merge-base", target, head]);
  const paths = base ? await changedPaths(git, base, head) : [];
  if (paths.length === 0) return undefined;
  const touching = paths.length > MOST_PATHS ? [] : paths.map((path) => `:(top,literal)${path}`);
  const candidates = await lines(git, [
    ...["rev-list", "--first-parent", "--reverse", `--max-count=${MOST_CANDIDATES}`],
    ...["--no-commit-header", "--format=%H %T", `${base}..${target}`, "--", ...touching],
  ]);
  for (const [commit = "", tree] of candidates.map((row) => row.split(" "))) {
    const merged = await mergeCommits(git, commit, head);
    if (merged.conflicts.length === 0 && merged.tree === tree) return commit;
  }
  return undefined;
}

/** Also finds the earlier commits of a rebased branch, by their author, time and subject, which a rebase keeps. */
async function arrived(git: Git, commit: string, heads: readonly string[], base: string | null): Promise<Arrived> {
  const list = async (...range: string[]) => {
    const options = ["--first-parent", `--max-count=${LONGEST_REBASE}`, "--no-commit-header"];
    const rows = await lines(git, ["rev-list", ...options, "--format=%H%x00%ae %at %s", ...range, "--"]);
    return rows.map((row) => row.split("\0"));
  };
  const own = new Set<string | undefined>();
  for (const head of heads) {
    // After a fast-forward the branch's commits are the target's own, and only `base` shows where they begin.
    const before = head === commit && base ? base : commit;
    for (const [, mark] of await list(head, `^${before}`)) own.add(mark);
  }
  const line = own.size > 0 ? await list(commit) : [];
  const end = line.findIndex(([, mark]) => !own.has(mark));
  return { kind: "arrived", commit, earlier: line.slice(1, Math.max(end, 0)).map(([one = ""]) => one) };
}

async function lines(git: Git, args: string[]): Promise<string[]> {
  return (await git.text(args)).split("\n").filter(Boolean);
}

export async function holdsDropped(repo: Repo, { head, base }: RemoteBranch): Promise<boolean> {
  const { git } = repo;
  // Another host's clone may never have had `base`.
  if (head === null || base === null || !(await resolveCommit(git, base))) return false;
  const met = await mergeBase(git, head, base);
  return met !== null && !(await contains(git, (await targetTip(repo)).commit, met));
}
