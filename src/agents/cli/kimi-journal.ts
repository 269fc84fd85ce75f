import { parseJson } from "../../system/text.js";
import { closeSync, existsSync, fstatSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { z } from "zod";
import { lineReader } from "../../system/lines.js";

const CHUNK_BYTES = 1 << 20;

const entry = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("turn.step.retrying"),
    failedAttempt: z.number(),
    delayMs: z.number(),
    errorMessage: z.string(),
    statusCode: z.number().optional(),
  }),
  z.object({
    type: z.literal("usage.record"),
    usage: z.object({
      inputOther: z.number(),
      inputCacheRead: z.number(),
      inputCacheCreation: z.number(),
      output: z.number(),
    }),
  }),
  z.object({
    type: z.literal("turn.ended"),
    error: z
      .object({
        code: z.string(),
        message: z.string(),
        details: z.object({ statusCode: z.number().nullish() }).nullish(),
      })
      .optional(),
  }),
]);

export type JournalEntry = z.output<typeof entry>;

/**
 * Over ACP, Kimi Code reports a failed turn as a finished one, and its retries and tokens not at all. They are in
 * the journal that it keeps of the session. The function returned delivers whatever has been added since this call.
 */
export function followJournal(home: string, sessionId: string, onEntry: (entry: JournalEntry) => void): () => void {
  const sessions = join(home, "sessions");
  const locate = () =>
    (existsSync(sessions) ? readdirSync(sessions) : [])
      .map((workspace) => join(sessions, workspace, sessionId, "agents", "main", "wire.jsonl"))
      .find((path) => existsSync(path));
  let path = locate();
  let offset = path ? statSync(path).size : 0;
  const decoder = new StringDecoder();
  const lines = lineReader((line) => {
    const parsed = entry.safeParse(parseJson(line));
    if (parsed.success) onEntry(parsed.data);
  });
  return () => {
    path ??= locate();
    if (!path || !existsSync(path)) return;
    const file = openSync(path, "r");
    try {
      while (offset < fstatSync(file).size) {
        const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
        const length = readSync(file, chunk, 0, CHUNK_BYTES, offset);
        offset += length;
        lines.write(decoder.write(chunk.subarray(0, length)));
      }
    } finally {
      closeSync(file);
    }
  };
}
