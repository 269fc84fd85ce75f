import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Git } from "../git/git.js";
import { lstat, readIfThere } from "../system/files.js";
import type { Entry } from "./registry.js";
import type { Repo } from "./repo.js";

/** One registered folder in the worktree root: a task's worktree, or a throwaway checkout. */
export class OwnedWorktree {
  #lastSeen: Entry;
  readonly path: string;
  /** The project's folder inside it. */
  readonly cwd: string;
  readonly taskId: string;
  readonly branch: string;
  readonly ref: string;

  constructor(
    readonly repo: Repo,
    readonly name: string,
    entry: Entry,
  ) {
    this.#lastSeen = entry;
    this.path = join(repo.root, name);
    this.cwd = resolve(this.path, repo.prefix);
    this.taskId = entry.taskId;
    this.branch = entry.branchPrefix + entry.taskId;
    this.ref = `refs/heads/${this.branch}`;
  }

  /** Read afresh each time, since several objects may stand for one folder. */
  get entry(): Entry {
    this.#lastSeen = this.repo.registry.read(this.name) ?? this.#lastSeen;
    return this.#lastSeen;
  }

  update(patch: Partial<Entry>): void {
    this.#lastSeen = this.repo.registry.write(this.name, { ...this.entry, ...patch });
  }

  uncancellable(): OwnedWorktree {
    return this.repo.host.signal?.aborted ? new OwnedWorktree(this.repo.uncancellable(), this.name, this.entry) : this;
  }

  get isThrowaway(): boolean {
    return this.name !== this.taskId;
  }

  get gitDir(): string {
    return join(this.repo.commonDir, "worktrees", this.#lastSeen.admin ?? this.name);
  }

  /** A symlink in the folder's place does not count: it could lead to the user's checkout. */
  get present(): boolean {
    return lstat(this.path)?.isDirectory() ?? false;
  }

  /** Addressed by the recorded git dir, so whatever has become of the folder's `.git` plays no part. */
  get git(): Git {
    return this.repo.git.at(this.gitDir, this.path);
  }

  /** Whether git still has its records of the worktree. `git worktree prune` removes them once `.git` is gone. */
  get hasGitDir(): boolean {
    return ["HEAD", "commondir"].every((file) => lstat(join(this.gitDir, file)));
  }

  get usable(): boolean {
    return this.present && this.hasGitDir;
  }

  /** For work on objects, which is best done under the worktree's `.gitattributes` but can be done without. */
  get gitIfUsable(): Git {
    return this.usable ? this.git : this.repo.git;
  }
}

/** The registered folder of this name. One that was made before the project's root was changed stays where it is. */
export function findOwned(repo: Repo, name: string): OwnedWorktree | null {
  const here = ownedInRoot(repo, name);
  if (here) return here;
  const elsewhere = otherRoots(repo).flatMap((other) => ownedInRoot(other, name) ?? []);
  return elsewhere.find(({ entry }) => entry.project === repo.project.id) ?? null;
}

/** The names in the registries of all the repository's roots. */
export function ownedNames(repo: Repo): string[] {
  return [...new Set([repo, ...otherRoots(repo)].flatMap(({ registry }) => registry.names()))];
}

export function rootsFile(repo: Repo): string {
  return join(repo.crewDir, "roots");
}

/** Every worktree root that the repository has had. */
export function knownRoots(repo: Repo): string[] {
  return readIfThere(rootsFile(repo))?.split("\0").filter(Boolean) ?? [];
}

function otherRoots(repo: Repo): Repo[] {
  return knownRoots(repo).flatMap((root) => (root !== repo.root && existsSync(root) ? repo.withRoot(root) : []));
}

/** Only if it belongs to this repository, or did before the repository was moved. */
function ownedInRoot(repo: Repo, name: string): OwnedWorktree | null {
  const entry = repo.registry.read(name);
  if (!entry) return null;
  const moved = entry.project === repo.project.id && !lstat(entry.repository);
  return entry.repository === repo.commonDir || moved ? new OwnedWorktree(repo, name, entry) : null;
}

/** This repository's folders in the root, whichever project made them, and the project's own in its earlier roots. */
export function allOwned(repo: Repo): OwnedWorktree[] {
  return ownedNames(repo).flatMap((name) => findOwned(repo, name) ?? []);
}

/** The ids of the projects that have a folder in any of the repository's roots. */
export function projectsWithFolders(repo: Repo): string[] {
  const all = [repo, ...otherRoots(repo)].flatMap((one) =>
    one.registry.names().flatMap((name) => ownedInRoot(one, name) ?? []),
  );
  return [...new Set(all.map(({ entry }) => entry.project))];
}
