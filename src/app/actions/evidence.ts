import { constants } from "node:fs";
import { type FileHandle, lstat, open, readdir, realpath } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import type { CrewApi, Output, ParsedInput } from "../../api/actions.js";
import { ApiError } from "../../api/errors.js";
import type { Home } from "../../settings/home.js";
import { codeOf } from "../../system/errors.js";
import { clip, parseJson } from "../../system/text.js";
import { transcriptEntrySchema, transcriptFile } from "../../task/transcript.js";

const MOST_FILES = 2000;
const LARGEST_IMAGE_BYTES = 24 << 20;
const TEXT_BYTES = 512 << 10;

/** A file is an image by its first bytes, never by its name. These two formats can hold no script. */
const SIGNATURES = [
  { media_type: "image/png", start: "89504e470d0a1a0a" },
  { media_type: "image/jpeg", start: "ffd8ff" },
] as const;

export async function listEvidence(home: Home, api: CrewApi, { task_id }: ParsedInput<"listevidence">) {
  // This call is made only to refuse a task that does not exist.
  await api.call("getevents", { task_id, limit: 1 });
  const root = await folderOf(home, task_id);
  const files: Output<"listevidence">["files"] = [];
  const folders = root && (await lstat(root).catch(() => undefined))?.isDirectory() ? [""] : [];
  for (const folder of folders) {
    // A worker may replace a folder at any moment.
    for (const name of (await readdir(join(root, folder)).catch(() => [])).sort()) {
      if (files.length === MOST_FILES) return { files };
      const path = join(folder, name);
      const stats = await lstat(join(root, path)).catch(() => undefined);
      if (stats?.isDirectory()) folders.push(path);
      if (stats?.isFile()) files.push({ path, bytes: stats.size, modified_at: stats.mtime.toISOString() });
    }
  }
  return { files };
}

export async function getEvidence(home: Home, { task_id, path }: ParsedInput<"getevidence">) {
  const missing = new ApiError("not_found", `The task's evidence has no file "${clip(path, 200)}".`);
  const root = await folderOf(home, task_id);
  const real = root && (await realpath(resolve(root, path)).catch(() => ""));
  if (!real.startsWith(root + sep)) throw missing;
  // Without O_NONBLOCK, opening a named pipe would wait for ever.
  const file = await open(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK).catch(() => null);
  if (!file) throw missing;
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw missing;
    return await present(file, stats.size);
  } finally {
    await file.close();
  }
}

/** Empty if no task has evidence. `task-evidence` may be a link to another disk; callers follow no link out of it. */
async function folderOf(home: Home, taskId: string): Promise<string> {
  const parent = await realpath(home.evidence("")).catch(() => "");
  return parent && join(parent, taskId);
}

async function present(file: FileHandle, size: number): Promise<Output<"getevidence">> {
  const read = async (position: number, length: number) => {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  };
  const opening = (await read(0, 8)).toString("hex");
  const image = SIGNATURES.find(({ start }) => opening.startsWith(start));
  if (!image) {
    const start = Math.max(0, size - TEXT_BYTES);
    return { media_type: "text/plain", content: (await read(start, size - start)).toString(), truncated: start > 0 };
  }
  if (size > LARGEST_IMAGE_BYTES) {
    throw new ApiError("too_large", "That image is over 24 MiB. Open it from the task's evidence folder.");
  }
  return { media_type: image.media_type, content: (await read(0, size)).toString("base64"), truncated: false };
}

/** Several times the longest entry, so that a page always holds a whole one. */
const PAGE_BYTES = 1 << 20;

type Page = Output<"gettranscript">;

export async function getTranscript(home: Home, api: CrewApi, input: ParsedInput<"gettranscript">): Promise<Page> {
  try {
    return await readPage(transcriptFile(home, input.task_id), input.cursor);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    // This call is made only to refuse a task that does not exist.
    await api.call("getevents", { task_id: input.task_id, limit: 1 });
    return { entries: [], next_cursor: 0, more: false };
  }
}

async function readPage(path: string, cursor: number): Promise<Page> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    // A cursor past the end is from a transcript that has since expired and begun again.
    const start = cursor > size ? 0 : cursor;
    const page = Buffer.alloc(Math.min(size - start, PAGE_BYTES));
    const { bytesRead } = await file.read(page, 0, page.length, start);
    const more = start + bytesRead < size;
    // A line that is still being written is left for the next call.
    const whole = page.lastIndexOf("\n") + 1 || (more ? bytesRead : 0);
    const lines = page.toString("utf8", 0, whole).split("\n");
    // A worker that was killed, or a full disk, may have left half a line.
    const entries = lines.flatMap((line) => transcriptEntrySchema.safeParse(parseJson(line)).data ?? []);
    return { entries, next_cursor: start + whole, more };
  } finally {
    await file.close();
  }
}
