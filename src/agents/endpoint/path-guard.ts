import { lstatSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { codeOf } from "../../system/errors.js";
import { isInside } from "../../system/files.js";
import type { AgentRequest } from "../executor.js";

const PROTECTED_NAMES = new Set([".git", ".worktrees", ".registry", ".crew", ".specrails"]);

/** A path that the model may not use. */
export class PathRefused extends Error {}

/** Decides which files a model can reach. Every tool works on the real path that this returns, and on no other. */
export class PathGuard {
  readonly cwd: string;
  readonly roots: readonly string[];
  readonly #hidden: readonly string[];

  constructor({ cwd, roots, hidden, stateDir }: Pick<AgentRequest, "cwd" | "roots" | "hidden" | "stateDir">) {
    const real = (path: string) => realPath(resolve(path)) ?? resolve(path);
    this.cwd = real(cwd);
    // Longest first: a root inside another, or inside a hidden folder, is judged as itself.
    this.roots = roots.map(real).sort((a, b) => b.length - a.length);
    this.#hidden = [...hidden, stateDir].map(real);
  }

  /** Where `path` leads once every link is followed. It need not exist yet. */
  target(path: string): string {
    return this.#admit(path, realPath(resolve(this.cwd, path)));
  }

  /** The folder entry that `path` names: for a link, the link itself. */
  entry(path: string): string {
    const absolute = resolve(this.cwd, path);
    const folder = realPath(dirname(absolute));
    return this.#admit(path, folder && join(folder, basename(absolute)));
  }

  allows(real: string): boolean {
    return this.#objection(real) === undefined;
  }

  /** How the model should name a real path. */
  name(real: string): string {
    return isInside(this.cwd, real) ? relative(this.cwd, real) || "." : real;
  }

  #admit(path: string, real: string | undefined): string {
    if (real === undefined) throw new PathRefused(`${path} goes through a broken link.`);
    const objection = this.#objection(real);
    if (objection) throw new PathRefused(`${path} ${objection}.`);
    return real;
  }

  #objection(real: string): string | undefined {
    const root = this.roots.find((folder) => isInside(folder, real));
    if (root === undefined) return "is outside the folders of this task";
    const hidden = this.#hidden.some((folder) => isInside(folder, real) && !isInside(folder, root));
    return hidden || relative(root, real).split(sep).some(isProtected) ? "belongs to git or to Crew" : undefined;
  }
}

/** macOS file systems ignore letter case, and HFS+ also ignores invisible characters. */
function isProtected(name: string): boolean {
  const visible = name.normalize("NFKC").replace(/\p{Default_Ignorable_Code_Point}/gu, "");
  return PROTECTED_NAMES.has(visible.toLowerCase());
}

/** Resolves the part of a path that exists. Undefined if it holds a link to nowhere, which a write would follow. */
function realPath(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
  }
  if (lstatSync(path, { throwIfNoEntry: false })) return undefined;
  const folder = realPath(dirname(path));
  return folder && join(folder, basename(path));
}
