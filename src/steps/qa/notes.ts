import type { TaskEvent } from "../../api/task.js";

// These notes are matched by their exact beginning, and count the same whoever logged them.
export const BASELINE_REQUESTED = "baseline: requested";
export const BASELINE_CAPTURED = "baseline: captured";
export const BASELINE_NONE = "baseline: none";
export const VISUAL_PASS = "visual_verdict: PASS";
export const VISUAL_FAIL = "visual_verdict: FAIL";
export const RENDERING_IMPOSSIBLE = "rendering impossible:";

/** The notes that begin with one of `prefixes` as whole words, oldest first. */
export function notesWith(events: readonly TaskEvent[], ...prefixes: string[]): TaskEvent[] {
  const begins = (message: string, prefix: string) =>
    message.startsWith(prefix) && !/^\w/.test(message.slice(prefix.length));
  return events.filter(({ type, message }) => type === "note" && prefixes.some((prefix) => begins(message, prefix)));
}

/** The latest word on the baseline: that it was captured, or that there is none. */
export function baselineNote(events: readonly TaskEvent[]): string | undefined {
  return notesWith(events, BASELINE_CAPTURED, BASELINE_NONE).at(-1)?.message;
}
