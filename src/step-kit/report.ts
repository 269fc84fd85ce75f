import { normalizeLines } from "../system/text.js";

export type Verdict = "PASS" | "FAIL";

/** Anything that a reader could take for a verdict, however it is dressed. */
const LOOKS_LIKE_VERDICT = /(?<![a-z0-9]_?)verdict[\W_]{0,8}(?:pass|fail)(?![a-z])/gi;

/** Reads the verdict to the letter: the last line, and the only one. Doubt is never a pass. */
export function readVerdict(report: string): { verdict: Verdict } | { problem: string } {
  const text = normalizeLines(report).trimEnd();
  const count = text.match(LOOKS_LIKE_VERDICT)?.length ?? 0;
  const last = text.slice(text.lastIndexOf("\n") + 1);
  if (count === 0) return { problem: text === "" ? "the report is empty" : "the report has no verdict line" };
  if (count > 1) return { problem: `the report gives a verdict ${count} times` };
  if (last === "VERDICT: PASS") return { verdict: "PASS" };
  if (last === "VERDICT: FAIL") return { verdict: "FAIL" };
  return { problem: "the report's last line is not exactly a verdict line" };
}

/** Whether a report whose verdict cannot be read says FAIL wherever it comes near one. */
export function leansToFail(report: string): boolean {
  return report.match(LOOKS_LIKE_VERDICT)?.every((verdict) => /fail$/i.test(verdict)) ?? false;
}

/** The report without its verdict lines, as it is quoted to another agent. */
export function withoutVerdict(report: string): string {
  const lines = normalizeLines(report).split("\n");
  return lines
    .map((line) => line.replace(LOOKS_LIKE_VERDICT, "").trimEnd())
    .filter((line, index) => line === lines[index]?.trimEnd() || /\w/.test(line))
    .join("\n")
    .trim();
}

/** The value of the last line of the form `name: value`, with the emphasis that models add taken off. */
export function readMarker(report: string, name: string): string | undefined {
  const marker = new RegExp(`^[ \\t>-]{0,8}(?:\\* )?([*_\`]{0,3})${name}([*_\`]{0,3}):([*_\`]{0,3})(.*)$`, "i");
  for (const line of normalizeLines(report).split("\n").toReversed()) {
    const [, opened = "", before, after, rest = ""] = marker.exec(line) ?? [];
    const text = rest.trim();
    const wrapsLine = opened !== "" && !before && !after && text.endsWith(opened);
    const value = wrapsLine ? text.slice(0, -opened.length) : text;
    if (value) return /^(\*\*|`)([^`*]+)\1$/.exec(value)?.[2] ?? value;
  }
  return undefined;
}

/** A marker whose value is one word, in lower case. */
export function readWord(report: string, name: string): string | undefined {
  return /[a-z0-9][\w-]*/i.exec(readMarker(report, name) ?? "")?.[0].toLowerCase();
}
