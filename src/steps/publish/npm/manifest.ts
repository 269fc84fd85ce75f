import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { applyEdits, type Edit, visit } from "jsonc-parser/lib/esm/main.js";
import valid from "semver/functions/valid.js";
import { z } from "zod";
import { codeOf, describeIssues, messageOf } from "../../../system/errors.js";
import { isInside } from "../../../system/files.js";

const LOCKFILES = ["package-lock.json", "npm-shrinkwrap.json"];

const manifestSchema = z.object({
  // The name becomes an argument, so it must pass for neither a flag nor a path.
  name: z.string().regex(/^(@[\w~-][\w.~-]*\/[\w.~-]+|[\w~][\w.~-]*)$/, "expected the name of a package"),
  version: z.string().refine((version) => valid(version) === version, "expected a version such as 1.2.3"),
  private: z.unknown().optional(),
  scripts: z.record(z.string(), z.unknown()).default({}),
  publishConfig: z.looseObject({ tag: z.string().optional() }).default({}),
});

export type PackageManifest = z.output<typeof manifestSchema>;
type Unfit = { kind: "parked"; reason: string };

/** The package in `cwd`, if it is one that may be published under `slug`. */
export function readManifest(cwd: string, slug: string | null): { kind: "read"; manifest: PackageManifest } | Unfit {
  const file = readJson(join(cwd, "package.json"));
  if ("problem" in file) return unreadable("package.json", file.problem);
  const parsed = manifestSchema.safeParse(file.value);
  if (!parsed.success) return unreadable("package.json", describeIssues(parsed.error));
  const manifest = parsed.data;
  if (manifest.private) {
    const reason = `${manifest.name} is private. Remove "private" from package.json, or set deploy_type to none.`;
    return { kind: "parked", reason };
  }
  if (slug !== null && slug !== manifest.name) {
    const reason = `package.json names ${manifest.name}, but deploy_slug is ${slug}. Mend one of them.`;
    return { kind: "parked", reason };
  }
  return { kind: "read", manifest };
}

/**
 * Writes `version` into the package in `cwd`, its lockfile, and its entry in a workspace's lockfile up to `top`.
 * `count` is the number of places written.
 */
export function writeVersion(cwd: string, top: string, version: string): { kind: "written"; count: number } | Unfit {
  const places = new Map([[join(cwd, "package.json"), [["version"]]]]);
  for (let folder = cwd; isInside(top, folder); folder = dirname(folder)) {
    const entry = ["packages", relative(folder, cwd), "version"];
    for (const lockfile of LOCKFILES.map((name) => join(folder, name)).filter((path) => existsSync(path))) {
      places.set(lockfile, folder === cwd ? [["version"], entry] : [entry]);
    }
    if (folder === top) break;
  }
  const edits = [];
  for (const [path, fields] of places) {
    const file = readJson(path);
    if ("problem" in file) return unreadable(relative(top, path), file.problem);
    edits.push({ path, ...replaceStrings(file.bytes, fields, version) });
  }
  for (const { path, json, count } of edits) if (count > 0) writeFileSync(path, json);
  return { kind: "written", count: edits.reduce((sum, { count }) => sum + count, 0) };
}

function readJson(path: string): { bytes: Buffer; value: unknown } | { problem: string } {
  try {
    const bytes = readFileSync(path);
    return { bytes, value: JSON.parse(new TextDecoder().decode(bytes)) };
  } catch (error) {
    return { problem: codeOf(error) === "ENOENT" ? "the project's folder has none" : messageOf(error) };
  }
}

function unreadable(file: string, problem: string): Unfit {
  return { kind: "parked", reason: `Cannot read ${file} (${problem}). Mend it on the target branch.` };
}

/**
 * Replaces the strings that lie at `paths` in a JSON document, and counts them. Every other byte stays, which parsing
 * and printing cannot promise: it would respell escapes and numbers, and reorder keys.
 */
export function replaceStrings(json: Buffer, paths: readonly string[][], value: string) {
  // In Latin-1 each byte is one character, so bytes that are not valid UTF-8 come back as they were.
  const asBytes = (data: unknown) => Buffer.from(JSON.stringify(data)).toString("latin1");
  const text = json.toString("latin1");
  const wanted = new Set(paths.map(asBytes));
  const edits: Edit[] = [];
  visit(text, {
    onLiteralValue(old, offset, length, _line, _column, pathOf) {
      if (typeof old !== "string" || !wanted.has(JSON.stringify(pathOf()))) return;
      edits.push({ offset, length, content: asBytes(value) });
    },
  });
  return { json: Buffer.from(applyEdits(text, edits), "latin1"), count: edits.length };
}
