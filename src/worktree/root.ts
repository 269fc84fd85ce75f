import { appendFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { Environment } from "../system/environment.js";
import { CrewError, messageOf } from "../system/errors.js";
import { isInside, lstat, readIfThere, writeFileAtomic } from "../system/files.js";
import type { Layout } from "./discover.js";
import { knownRoots, rootsFile } from "./owned.js";
import { isRegistered, REGISTRY } from "./registry.js";
import type { Repo } from "./repo.js";

/**
 * The barrier is a repository that every version of git recognises and none will open. Git that looks upwards from
 * a worktree without `.git` stops there with an error, and the user's `git clean -fdx` passes over the whole root.
 */
const BARRIER = `# Crew keeps this here so that git in a damaged worktree cannot reach the checkout around it.
[core]
\trepositoryformatversion = 1
[extensions]
\tnot-inside-a-crew-worktree = true
`;

const ELSEWHERE = "Set the project's worktree_root to a folder of its own.";

/** For agents and commands: keeps git from looking above the worktree that holds `cwd`, or else above `cwd`. */
export function gitBarrier(cwd: string): Environment {
  const above = ancestors(resolve(cwd));
  return { GIT_CEILING_DIRECTORIES: above.find((folder) => existsSync(join(folder, REGISTRY))) ?? above[0] ?? "/" };
}

/** The checkout of Crew's that holds `path`, if one does. */
export function registeredFolderOf(path: string): string | undefined {
  return [resolve(path), ...ancestors(resolve(path))].find((folder) => basename(folder) !== "" && isRegistered(folder));
}

/** Tools look for these in parent folders. From a nested worktree they would find the user's own, and use its code. */
export const FOUND_IN_PARENTS = `
  package.json node_modules pnpm-workspace.yaml .yarnrc.yml tsconfig.json deno.json deno.jsonc bunfig.toml
  Cargo.toml .cargo go.work go.mod
  pyproject.toml setup.py setup.cfg pytest.ini tox.ini conftest.py Pipfile uv.toml pixi.toml .venv
  settings.gradle settings.gradle.kts build.gradle build.gradle.kts pom.xml .mvn
  Directory.Build.props Directory.Build.targets Directory.Packages.props global.json NuGet.Config nuget.config
  Gemfile .rubocop.yml composer.json mix.exs pubspec.yaml Package.swift build.zig
  MODULE.bazel WORKSPACE WORKSPACE.bazel .buckconfig pants.toml compile_commands.json
  dune-project dune-workspace stack.yaml cabal.project`
  .trim()
  .split(/\s+/);

/** The first such file in the user's checkout. */
export function foundInParents({ top, path }: Pick<Layout, "top" | "path">): string | undefined {
  return FOUND_IN_PARENTS.find((name) => [top, path].some((folder) => existsSync(join(folder, name))));
}

export function rootBeside({ top }: Pick<Layout, "top">): string {
  return `${top}.worktrees`;
}

/** Where checks run: beside the repository, if from the project's own root they would find such a file. */
export function cleanCheckoutRoot(repo: Repo): string {
  return !repo.bare && isInside(repo.top, repo.root) && foundInParents(repo) ? rootBeside(repo) : repo.root;
}

/** Makes the worktree root, hidden from the checkout around it and sealed off from it. */
export async function ensureRoot(repo: Repo): Promise<void> {
  const { root, top, commonDir } = repo;
  const barrier = join(root, ".git");
  const inCheckout = !repo.bare && isInside(top, root) && !isInside(commonDir, root) ? relative(top, root) : null;
  const exposed = isInside(commonDir, root) || ancestors(root).some((folder) => lstat(join(folder, ".git")));
  const isReady = () =>
    existsSync(join(root, REGISTRY)) &&
    knownRoots(repo).includes(root) &&
    (!exposed || hasBarrier(root)) &&
    (!inCheckout || isExcluded(commonDir, inCheckout));
  if (isReady()) return;
  await repo.lock("metadata", async () => {
    if (isReady()) return;
    const marker = readIfThere(join(barrier, "config")) ?? "";
    const halfMade = lstat(barrier)?.isDirectory() && !lstat(join(barrier, "HEAD")) && BARRIER.startsWith(marker);
    if (root === commonDir || (lstat(barrier) && !hasBarrier(root) && !halfMade)) {
      throw new CrewError(`${root} is itself a repository, so it cannot hold worktrees. ${ELSEWHERE}`);
    }
    if (inCheckout && (await repo.git.text(["ls-files", "--", `:(literal)${inCheckout}`]))) {
      throw new CrewError(`${root} holds files of the repository. ${ELSEWHERE}`);
    }
    if (inCheckout && !isExcluded(commonDir, inCheckout)) exclude(commonDir, inCheckout);
    try {
      mkdirSync(join(root, REGISTRY), { recursive: true });
    } catch (error) {
      throw new CrewError(`Cannot create ${root} (${messageOf(error)}). ${ELSEWHERE}`);
    }
    writeFileAtomic(rootsFile(repo), [...new Set([...knownRoots(repo), root])].join("\0"), 0o644);
    if (!exposed) return;
    for (const folder of ["objects", "refs"]) mkdirSync(join(barrier, folder), { recursive: true });
    writeFileSync(join(barrier, "config"), BARRIER);
    writeFileAtomic(join(barrier, "HEAD"), "ref: refs/heads/none\n", 0o644);
  });
}

function hasBarrier(root: string): boolean {
  return readIfThere(join(root, ".git", "config")) === BARRIER && existsSync(join(root, ".git", "HEAD"));
}

function isExcluded(commonDir: string, folder: string): boolean {
  const lines = readIfThere(join(commonDir, "info", "exclude"))?.split(/\r?\n/) ?? [];
  return lines.includes(`/${escapePattern(folder)}/`);
}

function exclude(commonDir: string, folder: string): void {
  const file = join(commonDir, "info", "exclude");
  const unfinished = /[^\n]$/.test(readIfThere(file) ?? "");
  mkdirSync(dirname(file), { recursive: true });
  appendFileSync(file, `${unfinished ? "\n" : ""}/${escapePattern(folder)}/\n`);
}

/** A path as a `.gitignore` pattern that matches only itself. */
export function escapePattern(path: string): string {
  return path.replace(/[\\*?[]/g, "\\$&");
}

function ancestors(path: string): string[] {
  return dirname(path) === path ? [] : [dirname(path), ...ancestors(dirname(path))];
}
