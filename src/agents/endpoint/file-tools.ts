import { isUtf8 } from "node:buffer";
import { chmodSync, statSync, unlinkSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { createContext, Script } from "node:vm";
import { z } from "zod";
import { codeOf } from "../../system/errors.js";
import { writeFileAtomic } from "../../system/files.js";
import { clip, decodeText, plural } from "../../system/text.js";
import { defineTool, type Tool } from "../../system/tool.js";
import type { AgentRequest } from "../executor.js";
import type { PathGuard } from "./path-guard.js";

const path = z.string().min(1).max(4096).describe("Relative to the working folder, or absolute");
const anyPath = z.string().max(4096).default(".").describe("Defaults to the working folder");
// Small models put numbers in quotes.
const count = z.coerce.number().int().min(1);

/** The model's own tools. They throw what they cannot do, and the loop tells the model. */
export function fileTools(guard: PathGuard, request: Pick<AgentRequest, "ownTools" | "access">, signal: AbortSignal) {
  if (request.ownTools === "none") return [];
  const writes = request.ownTools === "all" && request.access !== "read";
  return [...readingTools(guard, signal), ...(writes ? writingTools(guard) : [])];
}

function readingTools(guard: PathGuard, signal: AbortSignal): Tool[] {
  return [
    tool("list_files", "Lists a folder, to the given depth.", { path: anyPath, depth: count.default(2) }, (input) =>
      listFolder(guard, guard.target(input.path), input.depth),
    ),
    tool(
      "search_files",
      "Finds the lines that match a JavaScript regular expression, as path:line:text. Folders of dependencies " +
        "and build output, such as node_modules, dist and target, are searched only when path names them.",
      {
        pattern: z.string().min(1).max(1000),
        path: anyPath,
        suffix: z.string().default("").describe("Only files whose names end like this, such as .ts"),
        ignore_case: z.boolean().default(false),
      },
      (input) => {
        const pattern = new RegExp(input.pattern, input.ignore_case ? "i" : "");
        return searchFiles(guard, guard.target(input.path), { pattern, suffix: input.suffix, signal });
      },
    ),
    tool(
      "read_file",
      "Reads a text file. A long one comes in parts.",
      { path, offset: count.default(1).describe("The first line"), limit: count.default(2000).describe("Most lines") },
      (input) => readLines(guard.target(input.path), input.offset, input.limit),
    ),
  ];
}

function writingTools(guard: PathGuard): Tool[] {
  return [
    tool("write_file", "Creates or replaces a file, and makes its folders.", { path, content: z.string() }, (input) => {
      replaceFile(guard.target(input.path), input.content);
      return `Wrote ${input.path}.`;
    }),
    tool(
      "edit_file",
      "Replaces old_text, which must occur exactly once in the file unless replace_all is set.",
      { path, old_text: z.string().min(1), new_text: z.string(), replace_all: z.boolean().default(false) },
      async (input) => {
        const file = guard.target(input.path);
        const bytes = await readTextBytes(file);
        if (!isUtf8(bytes)) throw new Error("That file is not UTF-8 text, and an edit would damage it.");
        replaceFile(file, edited(bytes.toString(), input.old_text, input.new_text, input.replace_all));
        return `Edited ${input.path}.`;
      },
    ),
    tool("delete_file", "Deletes one file.", { path }, (input) => {
      unlinkSync(guard.entry(input.path));
      return `Deleted ${input.path}.`;
    }),
  ];
}

function edited(text: string, before: string, after: string, everywhere: boolean): string {
  // The model reads every file with \n, so its edit takes on the file's own line ends.
  const withCrlf = (part: string) => part.replace(/\r?\n/g, "\r\n");
  const crlf = text.includes("\r\n") && text.includes(withCrlf(before));
  const parts = text.split(crlf ? withCrlf(before) : before);
  if (parts.length === 1) throw new Error("old_text is not in the file. Read it again, and copy the text exactly.");
  if (parts.length > 2 && !everywhere) {
    throw new Error(`old_text occurs ${parts.length - 1} times. Include more of its surroundings, or set replace_all.`);
  }
  return parts.join(crlf ? withCrlf(after) : after);
}

/** A new file takes the old one's place, so a hard link's other names, which may lie outside, keep their content. */
function replaceFile(file: string, content: string): void {
  const old = statSync(file, { throwIfNoEntry: false });
  if (old && !old.isFile()) throw new Error("That is not a file.");
  writeFileAtomic(file, content, 0o666);
  if (old) chmodSync(file, old.mode);
}

function tool<Shape extends z.ZodRawShape>(
  name: string,
  description: string,
  shape: Shape,
  run: (input: z.output<z.ZodObject<Shape>>) => string | Promise<string>,
): Tool {
  return defineTool(name, description, shape, async (input) => ({ text: await run(input) }));
}

/** The most characters in one reply of a tool. A local model's whole context may be only a few times this. */
export const OUTPUT_CHARS = 24_000;
const FILE_BYTES = 8_000_000;
const MATCH_CHARS = 300;
const PATTERN_MS = 3000;
const SEARCH_MS = 60_000;
/** Folders that a listing or search enters only if its path names them. */
const SKIPPED_FOLDERS = new Set(["node_modules", ".venv", "__pycache__", "target", "dist", ".next"]);

/** A file's bytes, if it is text of a size worth reading. A pipe or a device would block for ever. */
async function readTextBytes(path: string): Promise<Buffer> {
  const info = await stat(path);
  if (!info.isFile()) throw new Error("That is not a file.");
  if (info.size > FILE_BYTES) throw new Error(`That file is too large to read (${info.size} bytes).`);
  const bytes = await readFile(path);
  if (bytes.includes(0)) throw new Error("That file is not UTF-8 text.");
  return bytes;
}

async function readLines(path: string, first: number, count: number): Promise<string> {
  const text = decodeText(await readTextBytes(path));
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

function listFolder(guard: PathGuard, folder: string, depth: number): Promise<string> {
  async function* names() {
    for await (const { path, kind } of walk(guard, folder, depth)) {
      yield guard.name(path) + { file: "", folder: "/", link: " (link)" }[kind];
    }
  }
  return bounded(names(), "(empty folder)");
}

interface Search {
  pattern: RegExp;
  /** Only files whose names end like this. */
  suffix: string;
  signal: AbortSignal;
}

function searchFiles(guard: PathGuard, start: string, { pattern, suffix, signal }: Search): Promise<string> {
  const match = boundedMatcher(pattern);
  const giveUpAt = performance.now() + SEARCH_MS;
  async function* matches() {
    const single = !(await stat(start)).isDirectory();
    for await (const { path, kind } of single ? [{ path: start, kind: "file" }] : walk(guard, start, Infinity)) {
      signal.throwIfAborted();
      if (performance.now() > giveUpAt) {
        yield "[The search ran out of time. Narrow it.]";
        return;
      }
      if (kind !== "file" || !path.endsWith(suffix)) continue;
      const bytes = await readTextBytes(path).catch((error) => (single ? Promise.reject(error) : undefined));
      if (!bytes) continue;
      const lines = decodeText(bytes).split("\n");
      for (const at of match(lines)) yield `${guard.name(path)}:${at + 1}:${clip(lines[at] ?? "", MATCH_CHARS)}`;
    }
  }
  return bounded(matches(), "No matches.");
}

/** Matches inside a VM script, since only a script's timeout can interrupt a pattern that backtracks without end. */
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
async function* walk(guard: PathGuard, start: string, depth: number) {
  const queue = [{ folder: start, level: 1 }];
  for (const { folder, level } of queue) {
    const entries = await readdir(folder, { withFileTypes: true }).catch((error) =>
      folder === start ? Promise.reject(error) : [],
    );
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder, entry.name);
      if (!guard.allows(path)) continue;
      if (entry.isDirectory() && level < depth && !SKIPPED_FOLDERS.has(entry.name))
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
