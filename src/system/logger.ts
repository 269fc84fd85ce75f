import { appendFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { type Logger, pino } from "pino";
import { z } from "zod";
import { shortId } from "./text.js";

export type { Logger };

const lineSchema = z.object({ time: z.string(), level: z.string(), msg: z.string(), task: z.string().optional() });
const LEVEL_COLOURS: Record<string, number> = { warn: 33, error: 31 };

export interface LogOptions {
  /** Gets every line as JSON. Several processes may append to it at once. */
  file?: string;
  /** The lowest level that also goes to stderr: as plain lines on a terminal, else as JSON. */
  stderr?: "info" | "warn";
}

export function createLogger({ file, stderr }: LogOptions): Logger {
  const streams: pino.StreamEntry[] = [];
  if (file) streams.push({ level: "info", stream: { write: (line) => append(file, line) } });
  if (stderr) streams.push({ level: stderr, stream: process.stderr.isTTY ? { write: writePlain } : process.stderr });
  return pino(
    {
      base: { pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    pino.multistream(streams),
  );
}

/** The file is opened for each line, so that it can be renamed under any number of writers and lose nothing. */
function append(file: string, line: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    appendFileSync(file, line);
  } catch {
    // A full disk must not stop the work that is being logged.
  }
}

function writePlain(json: string): void {
  const { time, level, msg, task } = lineSchema.parse(JSON.parse(json));
  const paint = (code: number | undefined, text: string) =>
    code === undefined || process.env.NO_COLOR ? text : `\u001b[${code}m${text}\u001b[0m`;
  const prefix = [new Date(time).toTimeString().slice(0, 8), ...(task ? [shortId(task)] : [])].join("  ");
  process.stderr.write(`${paint(2, prefix)}  ${paint(LEVEL_COLOURS[level], msg.replace(/\p{Cc}+/gu, " "))}\n`);
}
