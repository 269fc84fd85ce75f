import { existsSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import type { Git } from "../git/git.js";
import { type Difference, GITLINK } from "../git/objects.js";
import { digest } from "../system/digest.js";
import { lstat } from "../system/files.js";
import type { OwnedWorktree } from "./owned.js";
import { declaredSubmodules, type Snapshot } from "./snapshot.js";

/** Marks the commits that a submodule was given, and that therefore exist elsewhere. */
const GIVEN = "refs/crew/given";

/** Checks out the commits that the index names. `--init` would write the shared config, so a setting stands in. */
export async function updateSubmodules(owned: OwnedWorktree): Promise<void> {
  if (!existsSync(join(owned.path, ".gitmodules"))) return;
  const before = new Set<string>();
  for (const { git } of modulesOf(owned)) {
    const head = await git.maybe(["rev-parse", "-q", "--verify", "HEAD"]);
    if (head === null) continue;
    for (const commit of await onlyHere(git, [head])) before.add(commit);
    // The update moves HEAD away, and a commit that no ref holds would go unnoticed.
    if (before.has(head)) await git.text(["update-ref", `refs/heads/crew-rescue-${head.slice(0, 8)}`, head]);
  }
  const config = ["submodule.active=.", "protocol.file.allow=always"];
  await owned.git.text(["submodule", "update", "--quiet", "--checkout", "--recursive"], { config });
  for (const { git } of modulesOf(owned)) {
    const head = await git.maybe(["rev-parse", "-q", "--verify", "HEAD"]);
    if (head && !before.has(head)) await git.text(["update-ref", `${GIVEN}/${head}`, head]);
  }
}

/** A sentence for each submodule with a commit that would vanish with the worktree. */
export async function strandedCommits(owned: OwnedWorktree, changes: readonly Difference[] = []): Promise<string[]> {
  const linked = changes.filter(({ mode }) => mode === GITLINK).map(({ id }) => id);
  const problems: string[] = [];
  for (const { name, git } of modulesOf(owned, changes)) {
    const [commit] = await onlyHere(git, ["HEAD", "--branches", "refs/stash", ...linked]);
    if (!commit) continue;
    problems.push(
      `The submodule ${name} has a commit (${commit.slice(0, 8)}) that exists only in ${owned.path}. ` +
        "Push it to the submodule's remote, or take it back along with any branch that holds it.",
    );
  }
  return problems;
}

/** A sentence for each thing in the worktree that a snapshot cannot hold. */
export async function unsavableFiles(owned: OwnedWorktree, { entries, nested }: Snapshot): Promise<string[]> {
  const { soiled } = owned.entry;
  const problems = nested.map((path) => nestedProblem(owned, path));
  for (const path of await declaredSubmodules(owned)) {
    const folder = join(owned.path, path);
    if (!lstat(folder)?.isDirectory() || lstat(join(folder, ".git")) || readdirSync(folder).length === 0) continue;
    if (!(await owned.git.text(["ls-files", "--stage", "--", `:(literal)${path}`])).startsWith(GITLINK)) continue;
    problems.push(
      `The submodule ${path} in ${owned.path} has lost its .git, so git cannot see its files. Move them out of it.`,
    );
  }
  for (const { path } of entries.filter(({ path }) => path.includes("\uFFFD") && !lstat(join(owned.path, path)))) {
    problems.push(`The name of ${path} in ${owned.path} is not valid UTF-8. Rename the file, or commit it with git.`);
  }
  for (const { path } of entries.filter(({ dirtyInside }) => dirtyInside)) {
    if (soiled[path] === (await dirtOf(owned, path))) continue;
    problems.push(
      `The submodule ${path} in ${owned.path} has uncommitted changes. Undo them, or commit and push them.`,
    );
  }
  return problems;
}

export function nestedProblem(owned: OwnedWorktree, path: string): string {
  return `${path} in ${owned.path} is a git repository of its own. Move it away. To keep it as plain files, delete its .git and, if it was added, run \`git rm --cached\` on it.`;
}

export async function dirtOf(owned: OwnedWorktree, path: string): Promise<string> {
  const git = owned.repo.git.at(join(owned.path, path, ".git"), join(owned.path, path));
  return digest(
    await Promise.all([git.text(["status", "--porcelain", "-uall"]), git.text(["diff-index", "-p", "HEAD"])]),
  );
}

async function onlyHere(git: Git, tips: readonly string[]): Promise<string[]> {
  const listing = await git.text(["rev-list", "--ignore-missing", ...tips, "--not", "--remotes", `--glob=${GIVEN}/*`]);
  return listing.split("\n").filter(Boolean);
}

/** Found by their git dirs, which outlast a folder that was deleted. One that was added in place keeps its own. */
function modulesOf(owned: OwnedWorktree, changes: readonly Difference[] = []): { name: string; git: Git }[] {
  const top = join(owned.gitDir, "modules");
  const absorbed = gitDirsIn(top).map((gitDir) => ({ name: relative(top, gitDir), gitDir }));
  const inPlace = changes
    .filter(({ mode, path }) => mode === GITLINK && existsSync(join(owned.path, path, ".git", "HEAD")))
    .map(({ path }) => ({ name: path, gitDir: join(owned.path, path, ".git") }));
  return [...absorbed, ...inPlace].map(({ name, gitDir }) => ({ name, git: owned.repo.git.at(gitDir, gitDir) }));
}

function gitDirsIn(folder: string): string[] {
  if (!existsSync(folder)) return [];
  if (existsSync(join(folder, "HEAD"))) return [folder, ...gitDirsIn(join(folder, "modules"))];
  const inside = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  return inside.flatMap(({ name }) => gitDirsIn(join(folder, name)));
}
