import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { createContext, Script } from "node:vm";
import { codeOf } from "../../system/errors.js";
import { clip, normalizeLines, plural } from "../../system/text.js";
import type { PathGuard } from "./path-guard.js";

/** One reply of a tool. A local model's whole context may be only a few times this. */
export const OUTPUT_CHARS = 24_000;
const FILE_BYTES = 8_000_000;
const MATCH_CHARS = 300;
const PATTERN_MS = 3000;
const SEARCH_MS = 60_000;
/** Entered only when asked for by name. */
const BULKY = new Set(["node_modules", ".venv", "__pycache__", "target", "dist", ".next"]);

/** A file's bytes, if it is text of a size worth reading. A pipe or a device would block for ever. */
export async function readTextBytes(path: string): Promise<Buffer> {
  const info = await stat(path);
  if (!info.isFile()) throw new Error("That is not a file.");
  if (info.size > FILE_BYTES) throw new Error(`That file is too large to read (${info.size} bytes).`);
  const bytes = await readFile(path);
  if (bytes.includes(0)) throw new Error("That file is not UTF-8 text.");
  return bytes;
}

export async function readLines(path: string, first: number, count: number): Promise<string> {
  const text = normalizeLines((await readTextBytes(path)).toString());
  if (text === "") return "(empty file)";
  const lines = text.replace(/\n$/, "").split("\n");
  if (first > lines.length) throw new Error(`That file has only ${plural(lines.length, "line")}.`);
  const shown: string[] = [];
  let room = OUTPUT_CHARS - 200;
  for (const line of lines.slice(first - 1, first - 1 + count)) {
    if (line.length >= room && shown.length > 0) break;
    shown.push(clip(line, room));
    room -= line.length + 1;
  }
  const last = first + shown.length - 1;
  if (last < lines.length) shown.push(`[Lines ${first}-${last} of ${lines.length}. Go on with offset ${last + 1}.]`);
  return shown.join("\n");
}

export function listFolder(fence: PathGuard, folder: string, depth: number): Promise<string> {
  async function* names() {
    for await (const { path, kind } of walk(fence, folder, depth)) {
      yield fence.name(path) + { file: "", folder: "/", link: " (link)" }[kind];
    }
  }
  return bounded(names(), "(empty folder)");
}

export interface Search {
  pattern: RegExp;
  /** Only files whose names end like this. */
  suffix: string;
  signal: AbortSignal;
}

export function searchFiles(fence: PathGuard, start: string, { pattern, suffix, signal }: Search): Promise<string> {
  const match = boundedMatcher(pattern);
  const giveUpAt = performance.now() + SEARCH_MS;
  async function* matches() {
    const single = !(await stat(start)).isDirectory();
    for await (const { path, kind } of single ? [{ path: start, kind: "file" }] : walk(fence, start, Infinity)) {
      signal.throwIfAborted();
      if (performance.now() > giveUpAt) {
        yield "[The search ran out of time. Narrow it.]";
        return;
      }
      if (kind !== "file" || !path.endsWith(suffix)) continue;
      const bytes = await readTextBytes(path).catch((error) => (single ? Promise.reject(error) : undefined));
      if (!bytes) continue;
      const lines = normalizeLines(bytes.toString()).split("\n");
      for (const at of match(lines)) yield `${fence.name(path)}:${at + 1}:${clip(lines[at] ?? "", MATCH_CHARS)}`;
    }
  }
  return bounded(matches(), "No matches.");
}

/** A pattern can backtrack for years, and only a script's timeout interrupts it. */
function boundedMatcher(pattern: RegExp): (lines: string[]) => number[] {
  const script = new Script("work()");
  const context = createContext();
  return (lines) => {
    let found: number[] = [];
    context.work = () => {
      found = lines.flatMap((line, at) => (pattern.test(line) ? at : []));
    };
    try {
      script.runInContext(context, { timeout: PATTERN_MS });
    } catch (error) {
      if (codeOf(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      throw new Error("That pattern takes too long to match. Use a simpler one, with no nested repeats.");
    }
    return found;
  };
}

/** Shallow entries first, so that a cut listing still shows the top. Links are never followed. */
async function* walk(fence: PathGuard, start: string, depth: number) {
  const queue = [{ folder: start, level: 1 }];
  for (const { folder, level } of queue) {
    const entries = await readdir(folder, { withFileTypes: true }).catch((error) =>
      folder === start ? Promise.reject(error) : [],
    );
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder, entry.name);
      if (!fence.allows(path)) continue;
      if (entry.isDirectory() && level < depth && !BULKY.has(entry.name))
        queue.push({ folder: path, level: level + 1 });
      yield { path, kind: entry.isDirectory() ? "folder" : entry.isSymbolicLink() ? "link" : "file" } as const;
    }
  }
}

async function bounded(lines: AsyncIterable<string>, whenEmpty: string): Promise<string> {
  let text = "";
  for await (const line of lines) {
    if (text.length + line.length > OUTPUT_CHARS - 200) return `${text}[There is more. Narrow the request.]`;
    text += `${line}\n`;
  }
  return text.trimEnd() || whenEmpty;
}
