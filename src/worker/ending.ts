import type { Input } from "../api/actions.js";
import type { NewFacts } from "../api/facts.js";
import { MAX_NOTES_CHARS } from "../api/session.js";
import type { Outcome } from "../step-kit/context.js";
import { clip, clipMiddle } from "../system/text.js";

export type Ending = Omit<Input<"finishsession">, "session_id" | "claim">;

/** How the board records an outcome. `remarks` open the notes, so that a verdict stays their last line. */
export function endingOf(outcome: Outcome, remarks: readonly string[]): Ending {
  const notes = (...parts: (string | undefined)[]) =>
    clipMiddle([...remarks, ...parts].filter(Boolean).join("\n\n"), MAX_NOTES_CHARS);
  switch (outcome.kind) {
    case "completed":
      return { status: "completed", notes: notes(outcome.notes), next: outcome.next };
    case "skipped":
      return { status: "completed", skipped: true, notes: notes(outcome.reason), next: outcome.next };
    case "rejected":
      return { status: "rejected", notes: notes(outcome.notes) };
    case "failed":
    case "timed_out":
    case "parked":
      return {
        status: outcome.kind === "timed_out" ? "timed_out" : "failed",
        failure_reason: clip(outcome.reason, 2000),
        notes: notes(outcome.reason, outcome.notes),
        park: outcome.kind === "parked" ? clip(outcome.reason, 1000) : undefined,
      };
    case "waiting":
      return {
        status: "paused",
        notes: notes(outcome.reason, outcome.notes),
        wait_until: outcome.until?.toISOString(),
        data: { wait_reason: clip(outcome.reason, 1000), wait_for: outcome.for } satisfies NewFacts,
      };
    case "asking":
      return { status: "paused", notes: notes(outcome.notes ?? outcome.request.message), pending: outcome.request };
  }
}
