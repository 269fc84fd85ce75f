import type { Environment } from "../system/environment.js";
import { CrewError } from "../system/errors.js";
import { isHash } from "./cache.js";
import { fieldsOf, type Git } from "./git.js";

export const SYMLINK = "120000";
export const GITLINK = "160000";
export const ABSENT = "000000";

/** A larger file is shown like a binary one. */
const LARGEST_SHOWN_FILE = "2m";
const LONGEST_PATCH_BYTES = 16 * 2 ** 20;
/** Tried in turn when a patch is too long. */
const SMALL_FILE_SIZES = ["128k", "8k"];

/** One path that differs between two trees. A side that lacks it has the mode `ABSENT` and an id of zeros. */
export interface Difference {
  path: string;
  oldMode: string;
  oldId: string;
  mode: string;
  id: string;
}

export interface Commit {
  commit: string;
  tree: string;
}

export class SigningError extends CrewError {
  constructor(explanation: string) {
    super(
      `Cannot sign a commit: git ${explanation}\nNobody is there to type a passphrase. ` +
        "Unlock the key in gpg-agent or ssh-agent, or set commit.gpgsign to false in this repository.",
    );
  }
}

/** The commit that `name` stands for, or null. */
export async function resolveCommit(git: Git, name: string): Promise<Commit | null> {
  const id = isHash(name) ? name : git.memory.readRef(name);
  if (id === null) return null;
  const known = id && git.memory.recall(id);
  if (id && known) return { commit: id, tree: known };
  const input = ["^{commit}", "^{tree}", "^"].map((suffix) => `${id ?? name}${suffix}\n`).join("");
  const [commit, tree, parent = ""] = (await git.text(["cat-file", "--batch-check=%(objectname)"], { input })).split(
    "\n",
  );
  if (!commit || !tree || !isHash(commit)) return null;
  if (commit === id) git.memory.note(commit, tree);
  // Most branches hold one commit, and are soon asked where they left the target.
  if (commit === id && isHash(parent)) git.memory.note(`merge-base ${commit} ${parent}`, parent);
  return { commit, tree };
}

/** The hash of the commit that `name` stands for now, if that is known without asking git, else `name`. */
function pinned(git: Git, name: string): string {
  return git.memory.readRef(name) ?? name;
}

/** The best common ancestor of `commit` and any of `others`, or null. */
export async function mergeBase(git: Git, commit: string, ...others: string[]): Promise<string | null> {
  const names = [commit, ...new Set(others.map((name) => pinned(git, name)))];
  const args = ["merge-base", ...names];
  const base = git.memory.recall(args.join(" ")) ?? (await git.maybe(args));
  if (base && names.every(isHash)) git.memory.note(args.join(" "), base);
  return base;
}

/** The fields of `git diff-tree -r -z` between two trees or commits. */
export async function diffTrees(git: Git, options: readonly string[], from: string, to: string): Promise<string[]> {
  const sides = [from, to].map((name) => pinned(git, name)).map((id) => git.memory.recall(id) ?? id);
  if (sides[0] === sides[1]) return [];
  const args = ["diff-tree", "-r", "-z", ...options, ...sides];
  return fieldsOf(await (sides.every(isHash) ? git.recall(args) : git.text(args)));
}

export async function requireCommit(git: Git, name: string): Promise<Commit> {
  const found = await resolveCommit(git, name);
  if (!found) throw new CrewError(`The repository has no commit ${name}. Fetch it, or check the name.`);
  return found;
}

/** Whether `commit` is in the history of `tip`. One that the repository lacks is not. */
export async function contains(git: Git, tip: string, commit: string): Promise<boolean> {
  if (pinned(git, tip) === commit) return true;
  const args = ["merge-base", "--is-ancestor", "--end-of-options", commit, tip];
  const result = await git.run(args);
  if (result.code === 0) return true;
  if (result.code === 1 || (result.code === 128 && !(await resolveCommit(git, commit)))) return false;
  throw git.failure(args, result);
}

export async function differences(git: Git, from: string, to: string): Promise<Difference[]> {
  return parseRaw(await diffTrees(git, ["--no-renames", "--ignore-submodules=none"], from, to));
}

export async function changedPaths(git: Git, from: string, to: string): Promise<string[]> {
  return (await differences(git, from, to)).map(({ path }) => path);
}

export function parseRaw(fields: readonly string[]): Difference[] {
  const found: Difference[] = [];
  for (let at = 0; at + 1 < fields.length; at += 2) {
    const [oldMode = "", mode = "", oldId = "", id = ""] = (fields[at] ?? "").slice(1).split(" ");
    found.push({ path: fields[at + 1] ?? "", oldMode, oldId, mode, id });
  }
  return found;
}

/** `to` is the tree or commit that stands for `head`. Plumbing, so no colour, pager or diff program of the user's. */
export async function describeChange(git: Git, base: string, head: string, to = head): Promise<Change> {
  async function diff(largestShown: string, ...options: string[]) {
    const args = ["diff-tree", "-r", "-M", ...options, "--patch", base, to];
    const config = ["core.quotePath=false", `core.bigFileThreshold=${largestShown}`];
    const result = await git.run(args, { config, maxBytes: LONGEST_PATCH_BYTES });
    if (result.code !== 0 && !result.cut) throw git.failure(args, result);
    return result;
  }
  const [paths, result] = await Promise.all([changedPaths(git, base, to), diff(LARGEST_SHOWN_FILE, "--stat=120")]);
  let smallFiles: string | undefined;
  for (const size of result.cut ? SMALL_FILE_SIZES : []) {
    const { stdout, cut } = await diff(size);
    smallFiles = cut ? stdout.slice(0, stdout.lastIndexOf("\ndiff --git ") + 1) : stdout;
    if (!cut) break;
  }
  const text = result.cut ? `${result.stdout}\n[The patch is cut here.]` : result.stdout.replace(/\n$/, "");
  const gap = text.indexOf("\n\n");
  return {
    base,
    head,
    paths,
    stat: gap < 0 ? text : text.slice(0, gap),
    patch: gap < 0 ? "" : `${text.slice(gap + 2)}\n`,
    ...(smallFiles !== undefined && { smallFiles }),
  };
}

export interface NewCommit {
  tree: string;
  parents: readonly string[];
  message: string;
  sign?: boolean;
  env?: Environment;
}

export async function commitTree(git: Git, { tree, parents, message, sign, env }: NewCommit): Promise<string> {
  const args = ["commit-tree", sign ? "-S" : "--no-gpg-sign", ...parents.flatMap((parent) => ["-p", parent]), tree];
  const result = await git.run(args, { input: `${message.replaceAll("\0", "").trim()}\n`, env });
  if (result.code !== 0) throw sign ? new SigningError(git.explain(result)) : git.failure(args, result);
  const commit = result.stdout.trim();
  if (isHash(tree)) git.memory.note(commit, tree);
  return commit;
}

export interface MergedTree {
  /** Holds conflict markers where there were conflicts. */
  tree: string;
  conflicts: string[];
}

/** Merges two commits without a checkout. */
export async function mergeCommits(git: Git, ours: string, theirs: string): Promise<MergedTree> {
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
  const result = await git.run(args);
  const [tree = "", ...paths] = result.stdout.split("\0").filter((field) => field !== "");
  // Exit 1 is a conflict or a bad name, and only a conflict comes with a tree.
  if ((result.code !== 0 && result.code !== 1) || !/^[0-9a-f]{40,}$/.test(tree)) throw git.failure(args, result);
  // Some conflicts, such as a folder renamed two ways, belong to no one file.
  if (result.code === 1 && paths.length === 0) return { tree, conflicts: await changedPaths(git, theirs, tree) };
  return { tree, conflicts: [...new Set(paths)] };
}

/** Merges two trees from a chosen base. Git 2.39 has no option for that, so each is first made a child of the base. */
export async function mergeFrom(git: Git, base: string, ours: string, theirs: string): Promise<MergedTree> {
  const child = (tree: string) => commitTree(git, { tree, parents: [base], message: "One side of a merge" });
  return mergeCommits(git, ...(await Promise.all([child(ours), child(theirs)])));
}

/** Whether one path is the other, or a folder that holds it. */
export function overlaps(a: string, b: string): boolean {
  return a === b || a.startsWith(`${b}/`) || b.startsWith(`${a}/`);
}

/** What the task's branch changes, from where it last met the target. */
export interface Change {
  base: string;
  head: string;
  paths: string[];
  stat: string;
  patch: string;
  /** Only where `patch` is cut: the patch again, with large files shown like binary ones. */
  smallFiles?: string;
}
