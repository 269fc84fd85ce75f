import { existsSync } from "node:fs";
import { basename, dirname, isAbsolute, join, posix, resolve } from "node:path";
import { z } from "zod";
import { SYMLINK } from "../../git/objects.js";
import { readFiles, type TreeFile } from "../../git/tree.js";
import { isInside } from "../../system/files.js";
import { normalizeLines, parseJson } from "../../system/text.js";
import type { Problem } from "../contract.js";
import type { Repo } from "../repo.js";
import { cleanCheckoutRoot } from "../root.js";

const MOST_REPORTED = 5;

/** For each kind of manifest, the words in it that may be a path. */
const READERS: [RegExp, (text: string) => string[]][] = [
  [/^package\.json$/, packagePaths],
  [/^(Cargo\.toml|pyproject\.toml|Pipfile|Gemfile|composer\.json|mix\.exs|settings\.gradle(\.kts)?)$/, quotedWords],
  [/^(go\.mod|go\.work|pnpm-workspace\.yaml|pubspec\.yaml|.*requirements.*\.(txt|in))$/, plainWords],
];

const readerOf = (path: string) => READERS.find(([name]) => name.test(basename(path)))?.[1];

/** The dependencies and symlinks whose path works from the user's checkout, and leads elsewhere from one of Crew's. */
export async function outsidePaths(repo: Repo, files: readonly TreeFile[]): Promise<Problem[]> {
  if (repo.bare) return [];
  const sources = files.filter(({ path, mode }) => mode === SYMLINK || (mode.startsWith("100") && readerOf(path)));
  const problems = new Map<string, Problem>();
  for (const { path, mode, text } of await readFiles(repo.git, sources)) {
    const words = mode === SYMLINK ? [text] : (readerOf(path)?.(normalizeLines(text)).map(asPath) ?? []);
    for (const word of words) {
      const fromTop = isAbsolute(word) ? word : posix.join(dirname(path), word);
      if (!/^(\.\.(\/|$)|\/)/.test(fromTop) || problems.has(fromTop)) continue;
      const problem = judge(repo, `${path} ${mode === SYMLINK ? "is a link to" : "names"} ${word}`, fromTop);
      if (problem) problems.set(fromTop, problem);
    }
  }
  return [...problems.values()].slice(0, MOST_REPORTED);
}

function judge(repo: Repo, subject: string, fromTop: string): Problem | undefined {
  const { top, project } = repo;
  const wanted = resolve(top, fromTop);
  if (!existsSync(wanted)) return undefined;
  if (isInside(top, wanted)) {
    const cause = `${subject}, which is in your own checkout. A check would not find the task's files there.`;
    return { kind: "outside_path", cause, fix: "Make it a path that stays inside the repository.", stops: "if_red" };
  }
  const checkouts = [...new Set([repo.root, cleanCheckoutRoot(repo)])].map((root) => join(root, "task"));
  const lacking = checkouts.filter((checkout) => {
    const found = resolve(checkout, fromTop);
    return found !== wanted && (!existsSync(found) || isInside(found, checkout));
  });
  if (lacking.length === 0) return undefined;
  const neighbour = /^(\.\.\/)+(?!\.\.(\/|$))[^/]+/.exec(fromTop)?.[0];
  const links = lacking.map((checkout) => resolve(checkout, neighbour ?? ""));
  const link = (place: string) =>
    `mkdir -p ${quoted(dirname(place))} && ln -s ${quoted(resolve(top, neighbour ?? ""))} ${quoted(place)}`;
  return {
    kind: "outside_path",
    cause: `${subject}, which is outside the repository. Your checkout finds it at ${wanted}, and a worktree does not.`,
    fix:
      neighbour && !links.some(existsSync)
        ? `Link it beside the worktrees: ${links.map(link).join(" && ")}`
        : `Put the worktrees next to the repository: crew project set ${project.id} worktree_root ${quoted(dirname(top))}`,
    stops: "if_red",
  };
}

function quoted(path: string): string {
  return /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}

/** Drops a scheme or a stand-in for the manifest's folder, Python's extras, and all from the first wildcard on. */
function asPath(word: string): string {
  return word
    .replace(/^.*?(file:\/\/\/\$\{PROJECT_ROOT\}|\{root:uri\})\//, "")
    .replace(/^(.*@ *)?(file|link|portal):(\/\/)?/, "")
    .replace(/\[.*\]$|\/[^/]*\*.*$/, "");
}

const stringsIn = (value: unknown): string[] =>
  typeof value === "string"
    ? [value]
    : Object.values(typeof value === "object" && value ? value : {}).flatMap(stringsIn);

function packagePaths(text: string): string[] {
  const manifest = z.record(z.string(), z.unknown()).catch({}).parse(parseJson(text));
  const fields = Object.keys(manifest).filter((key) =>
    /ependencies$|^(workspaces|overrides|resolutions|pnpm)$/.test(key),
  );
  return fields.flatMap((key) => stringsIn(manifest[key]));
}

const withoutComments = (text: string) => text.replace(/(^|\s)(#|\/\/).*/g, "");

function quotedWords(text: string): string[] {
  return [...withoutComments(text).matchAll(/"([^"\n]*)"|'([^'\n]*)'/g)].map(([, one, other]) => one ?? other ?? "");
}

function plainWords(text: string): string[] {
  return [...quotedWords(text), ...withoutComments(text).split(/[\s()=]+/)];
}
