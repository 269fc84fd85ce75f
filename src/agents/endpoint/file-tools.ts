import { isUtf8 } from "node:buffer";
import { chmodSync, statSync, unlinkSync } from "node:fs";
import { z } from "zod";
import { writeFileAtomic } from "../../system/files.js";
import { defineTool, type Tool } from "../../system/tool.js";
import type { AgentRequest } from "../executor.js";
import { listFolder, readLines, readTextBytes, searchFiles } from "./browse.js";
import type { PathGuard } from "./path-guard.js";

const path = z.string().min(1).max(4096).describe("Relative to the working folder, or absolute");
const anyPath = z.string().max(4096).default(".").describe("Defaults to the working folder");
// Small models put numbers in quotes.
const count = z.coerce.number().int().min(1);

/** The model's own tools. They throw what they cannot do, and the loop tells the model. */
export function fileTools(fence: PathGuard, request: Pick<AgentRequest, "ownTools" | "access">, signal: AbortSignal) {
  if (request.ownTools === "none") return [];
  const writes = request.ownTools === "all" && request.access !== "read";
  return [...readingTools(fence, signal), ...(writes ? writingTools(fence) : [])];
}

function readingTools(fence: PathGuard, signal: AbortSignal): Tool[] {
  return [
    tool("list_files", "Lists a folder, to the given depth.", { path: anyPath, depth: count.default(2) }, (input) =>
      listFolder(fence, fence.target(input.path), input.depth),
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
        return searchFiles(fence, fence.target(input.path), { pattern, suffix: input.suffix, signal });
      },
    ),
    tool(
      "read_file",
      "Reads a text file. A long one comes in parts.",
      { path, offset: count.default(1).describe("The first line"), limit: count.default(2000).describe("Most lines") },
      (input) => readLines(fence.target(input.path), input.offset, input.limit),
    ),
  ];
}

function writingTools(fence: PathGuard): Tool[] {
  return [
    tool("write_file", "Creates or replaces a file, and makes its folders.", { path, content: z.string() }, (input) => {
      replaceFile(fence.target(input.path), input.content);
      return `Wrote ${input.path}.`;
    }),
    tool(
      "edit_file",
      "Replaces old_text, which must occur exactly once in the file unless replace_all is set.",
      { path, old_text: z.string().min(1), new_text: z.string(), replace_all: z.boolean().default(false) },
      async (input) => {
        const file = fence.target(input.path);
        const bytes = await readTextBytes(file);
        if (!isUtf8(bytes)) throw new Error("That file is not UTF-8 text, and an edit would damage it.");
        replaceFile(file, edited(bytes.toString(), input.old_text, input.new_text, input.replace_all));
        return `Edited ${input.path}.`;
      },
    ),
    tool("delete_file", "Deletes one file.", { path }, (input) => {
      unlinkSync(fence.entry(input.path));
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
