import { open } from "node:fs/promises";
import type { CrewApi, Output, ParsedInput } from "../../api/actions.js";
import type { Home } from "../../settings/home.js";
import { codeOf } from "../../system/errors.js";
import { type TranscriptEntry, transcriptEntrySchema, transcriptFile } from "../../task/transcript.js";

/** Several times the longest entry, so that a page always holds a whole one. */
const PAGE_BYTES = 1 << 20;

type Page = Output<"gettranscript">;

export async function getTranscript(home: Home, api: CrewApi, input: ParsedInput<"gettranscript">): Promise<Page> {
  try {
    return await readPage(transcriptFile(home, input.task_id), input.cursor);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    // Refuses a task that does not exist.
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
    return { entries: page.toString("utf8", 0, whole).split("\n").flatMap(parse), next_cursor: start + whole, more };
  } finally {
    await file.close();
  }
}

/** A worker that was killed, or a full disk, may have left half a line. */
function parse(line: string): TranscriptEntry[] {
  try {
    return [transcriptEntrySchema.parse(JSON.parse(line))];
  } catch {
    return [];
  }
}
