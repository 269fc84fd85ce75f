import { randomUUID } from "node:crypto";
import {
  accessSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { delimiter, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import type { ZodType } from "zod";
import { codeOf, unlessItThrows } from "./errors.js";

/**
 * Replaces a file in one step, so that a crash or a full disk leaves the old content whole. A file that describes only
 * running processes need not survive a power cut, so `flush: false` saves it the wait for the disk.
 */
export function writeFileAtomic(path: string, content: string | Uint8Array, mode = 0o600, { flush = true } = {}): void {
  mkdirSync(dirname(path), { recursive: true });
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    writeFileSync(draft, content, { mode, flush });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Whether `path` is `folder` or lies in it. Compares names only: resolve symlinks first where they matter. */
export function isInside(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route !== ".." && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}

/** The program that `command` names, by its path or on `searchPath`. */
export function findExecutable(command: string, searchPath = process.env.PATH ?? ""): string | undefined {
  const folders = searchPath.split(delimiter).filter(isAbsolute);
  const places = command.includes(sep) ? [resolve(command)] : folders.map((folder) => join(folder, command));
  return places.find((path) => permits(path, constants.X_OK) && unlessItThrows(() => statSync(path).isFile()));
}

function permits(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

export function lstat(path: string) {
  return unlessMissing(() => lstatSync(path));
}

/** What git sees at `path`, which has forward slashes: nothing, if a link or a file stands in the place of one of its folders. */
export function lstatUnder(top: string, path: string): ReturnType<typeof lstat> {
  const folder = dirname(path);
  return folder === "." || lstatUnder(top, folder)?.isDirectory() ? lstat(join(top, path)) : null;
}

/** A small file's text, or null if no file is there. */
export function readIfThere(path: string): string | null {
  return unlessMissing(() => readFileSync(path, "utf8"));
}

function unlessMissing<T>(read: () => T): T | null {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "EISDIR", "ELOOP"].includes(codeOf(error) ?? "")) return null;
    throw error;
  }
}

/** A JSON file that Crew wrote. Undefined if it is missing, damaged or of another shape. */
export function readJsonFile<T>(path: string, schema: ZodType<T>): T | undefined {
  return unlessItThrows(() => schema.parse(JSON.parse(readFileSync(path, "utf8"))));
}

/** Writes a private JSON file for another program to read, and returns its path. */
export function jsonFileIn(folder: string, name: string, content: unknown): string {
  writeFileSync(join(folder, name), JSON.stringify(content), { mode: 0o600 });
  return join(folder, name);
}

/** Differs whenever one of these files has been written, replaced, made or removed. */
export function stampOf(...files: string[]): string {
  const stamp = (file: string) => {
    const stats = statSync(file, { throwIfNoEntry: false });
    return stats ? `${stats.ino}:${stats.size}:${stats.ctimeMs}` : "-";
  };
  return files.map((file) => unlessItThrows(() => stamp(file)) ?? "?").join(" ");
}

interface DiskSpace {
  /** The folder that was measured: the one asked for, or its nearest parent that exists. */
  path: string;
  freeBytes: number;
  freeMb: number;
  blockBytes: number;
}

/** The free space on the disk that holds `path`, or will hold it. */
export function diskSpace(path: string): DiskSpace {
  if (!existsSync(path)) return diskSpace(dirname(path));
  const { bavail, bsize } = statfsSync(path);
  const freeBytes = bavail * bsize;
  return { path, freeBytes, freeMb: Math.floor(freeBytes / 2 ** 20), blockBytes: bsize };
}

/** Whether this user may write in `folder`, or create it if it is missing. */
export function isWritable(folder: string): boolean {
  return existsSync(folder) ? permits(folder, constants.W_OK) : isWritable(dirname(folder));
}
