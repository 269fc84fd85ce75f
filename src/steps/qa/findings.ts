import { z } from "zod";
import { describeIssues, messageOf } from "../../system/errors.js";
import { normalizeLines } from "../../system/text.js";

const findingSchema = z.object({
  title: z.string().trim().min(1),
  description: z.string().default(""),
  workflow: z.string().nullish(),
});

export type Filing = z.output<typeof findingSchema>;

const OPENING = /^[ \t]*(?:`{3,}|~{3,})[ \t]*filings[ \t]*$/gim;
/** JSON holds no raw line end in a string, so a fence at the start of a line cannot be part of it. */
const CLOSING = /^[ \t]*(?:`{3,}|~{3,})/m;

/** The tasks that a report asks for. A report without a `filings` block asks for none. */
export function readFindings(report: string): { findings: Filing[] } | { problem: string } {
  const [, ...blocks] = normalizeLines(report).split(OPENING);
  const [block] = blocks;
  if (block === undefined) return { findings: [] };
  if (blocks.length > 1) return { problem: `the report has ${blocks.length} filings blocks` };
  try {
    const parsed = z.array(findingSchema).safeParse(JSON.parse(block.split(CLOSING)[0]?.trim() || "[]"));
    return parsed.success ? { findings: parsed.data } : { problem: describeIssues(parsed.error) };
  } catch (error) {
    return { problem: `it is not JSON (${messageOf(error)})` };
  }
}

/** Two titles name the same finding if they differ only in case, spacing and punctuation. */
export function titleKey(title: string): string {
  const words = title
    .normalize("NFKC")
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu);
  return words?.join(" ") ?? title;
}
