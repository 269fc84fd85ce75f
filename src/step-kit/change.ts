import { basename } from "node:path";
import type { Change } from "../git/objects.js";
import { clip, firstThatFit, parseJson, plural } from "../system/text.js";
import { bullets, joinSections, quote } from "./prompt.js";

// Shows a change to its reviewer. Each file has a budget, so that a large one cannot push another out of the prompt.

const PATCH_CHARS = 150_000;
/** Less of a file than this tells a reader nothing. */
const LEAST_SHARE = 2000;
/** The most that is held back from other files for lock files. */
const LOCK_FILES_RESERVE = 10_000;
const LIST_CHARS = 40_000;
const LOCK_FILE = /[.-]lock(b|file|\.json|\.ya?ml|\.hcl)?$|^(npm-shrinkwrap\.json|go\.(work\.)?sum|Package\.resolved)$/;

interface FilePatch {
  path: string;
  /** The path that it was renamed from, or else `path`. */
  from: string;
  text: string;
}

/** The change's files, small ones first and lock files last, and each cut by name. `quoted` are elsewhere in the prompt. */
export function describeChange(change: Change, quoted: readonly string[] = []): string {
  if (change.paths.length === 0) {
    return "The branch changes nothing. Judge whether the task is truly met without a change.";
  }
  const all = filePatches(change);
  const files = all.filter(({ path }) => !quoted.includes(path)).sort((a, b) => a.text.length - b.text.length);
  const locks = files.filter(isLockFile);
  const others = share(
    files.filter((file) => !isLockFile(file)),
    PATCH_CHARS - Math.min(lengthOf(locks), LOCK_FILES_RESERVE),
  );
  const shown = [...others, ...share(locks, PATCH_CHARS - lengthOf(others))];

  const inPatch = new Set([...quoted, ...all.flatMap(({ path, from }) => [path, from])]);
  const beyond = change.smallFiles === undefined ? [] : change.paths.filter((path) => !inPatch.has(path));
  const cuts = [
    ...shown.flatMap(({ path, cut }) => (cut ? `${path}: ${cut}` : [])),
    ...beyond.map((path) => `${path}: not shown`),
  ];
  const patch = shown.map(({ text }) => text).join("");
  return joinSections(quote(change.stat), quote(patch, Infinity), describeCuts(cuts)).trim();
}

function isLockFile({ path }: FilePatch): boolean {
  return LOCK_FILE.test(basename(path));
}

function lengthOf(files: readonly { text: string }[]): number {
  return files.reduce((sum, { text }) => sum + text.length, 0);
}

/** Gives each file, from the smallest, an equal share of what those before it have left. */
function share(files: readonly FilePatch[], budget: number): { path: string; text: string; cut?: string }[] {
  let left = budget;
  return files.map(({ path, text }, index) => {
    const allowed = Math.min(left, Math.max(left / (files.length - index), LEAST_SHARE));
    if (text.length <= allowed) {
      left -= text.length;
      const hidden = /\nBinary files .* differ\n$/.test(text);
      return { path, text, cut: hidden ? "not shown, since it is binary, very large or marked -diff" : undefined };
    }
    if (allowed < LEAST_SHARE) return { path, text: "", cut: "not shown" };
    left -= allowed;
    const start = clip(text, Math.floor(allowed));
    const cut = `cut after ${start.length} of ${text.length} characters`;
    return { path, text: `${start}\n[This file's patch is ${cut}.]\n`, cut };
  });
}

function describeCuts(cuts: readonly string[]): string {
  if (cuts.length === 0) return "";
  const named = firstThatFit(cuts, LIST_CHARS);
  const more = cuts.length > named.length ? [`and ${plural(cuts.length - named.length, "more file")}`] : [];
  const advice = "The patch does not show these in full. Read the files themselves for the rest.";
  return `${advice}\n\n${quote(bullets([...named, ...more]), Infinity)}`;
}

function filePatches({ patch, smallFiles }: Change): FilePatch[] {
  if (smallFiles === undefined) return split(patch);
  // The last file of a patch that was cut is not whole.
  const whole = split(patch).slice(0, -1);
  const known = new Set(whole.map(({ path }) => path));
  return [...whole, ...split(smallFiles).filter(({ path }) => !known.has(path))];
}

function split(patch: string): FilePatch[] {
  return patch
    .split(/(?<=\n)(?=diff --git )/)
    .filter((text) => text.startsWith("diff --git "))
    .map((text) => {
      const [, from, to] = /\nrename from ([^\n]+)\nrename to ([^\n]+)/.exec(text) ?? [];
      if (from && to) return { path: unquoted(to), from: unquoted(from), text };
      // The header names the path twice, and the path may hold spaces.
      const names = text.slice("diff --git ".length, text.indexOf("\n"));
      const path = unquoted(names.slice(0, names.length / 2)).slice("a/".length);
      return { path, from: path, text };
    });
}

function unquoted(name: string): string {
  const value = name.startsWith('"') ? parseJson(name) : name;
  return typeof value === "string" ? value : name.slice(1, -1);
}
