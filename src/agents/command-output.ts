import { parseJson, normalizeLines } from "../system/text.js";
import { z } from "zod";
import { type LineReader, wholeLines } from "../system/lines.js";
import type { AgentUsage } from "./executor.js";
import { unknownUsage } from "./usage.js";

export const REPORT_CHARS = 2_000_000;
export const LINE_CHARS = 64_000;

const tokens = z.int().nonnegative().nullable().catch(null);
const envelopeSchema = z.object({
  report: z.string(),
  usage: z
    .object({ inputTokens: tokens, outputTokens: tokens, costUsd: z.number().nonnegative().nullable().catch(null) })
    .catch(unknownUsage),
});

/** A command's stdout is its report, or a JSON envelope that holds the report and the usage. */
export function readStdout(stdout: string): { report: string; usage: AgentUsage } {
  const text = normalizeLines(stdout).trimEnd();
  return envelopeSchema.safeParse(parseJson(text)).data ?? { report: text, usage: unknownUsage };
}

/** Passes stdout on in whole lines as it comes. What may be an envelope is held back, and then only its report is told. */
export function narrate(onText: (text: string) => void): LineReader {
  const lines = wholeLines(onText, LINE_CHARS);
  let held: string | null = "";
  return {
    write(text) {
      if (held === null) return lines.write(text);
      held += text;
      if (held.length <= REPORT_CHARS && mayBeEnvelope(held)) return;
      lines.write(held);
      held = null;
    },
    end() {
      if (held) lines.write(readStdout(held).report);
      lines.end();
    },
  };
}

/** A program that logs one JSON object a line shows with its first line that it writes no envelope. */
function mayBeEnvelope(start: string): boolean {
  const text = start.trimStart();
  if (!/^(\{\s*("|$)|$)/.test(text)) return false;
  const cut = text.indexOf("\n");
  const first = cut < 0 ? undefined : parseJson(text.slice(0, cut));
  return first === undefined || (envelopeSchema.safeParse(first).success && text.slice(cut).trim() === "");
}


