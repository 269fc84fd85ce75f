import type { PendingRequest } from "../api/task.js";
import type { Wait } from "../workflow/waits.js";

/** How a step ended. `notes` is its report; a `reason` is a sentence or two. */
export type Outcome =
  | { kind: "completed"; notes: string; next?: string }
  /** There was nothing to do. It is never shown as a pass. */
  | { kind: "skipped"; reason: string; next?: string }
  /** The work was judged and found wanting. It goes to the rework step, within the rejection budget. */
  | { kind: "rejected"; notes: string }
  /** The step is tried again after the backoff, within the failure cap. */
  | { kind: "failed"; reason: string; notes?: string }
  | { kind: "timed_out"; reason: string; notes?: string }
  /** Nobody's fault, and no attempt is spent. With neither `until` nor `for`, the next tick decides. */
  | { kind: "waiting"; reason: string; notes?: string; until?: Date; for?: Wait }
  /** The step runs again once a person has answered, and finds the answer on this session. */
  | { kind: "asking"; request: Pick<PendingRequest, "kind" | "message"> & Partial<PendingRequest>; notes?: string }
  /** Only a person can help. `crew retry` runs the step again. */
  | { kind: "parked"; reason: string; notes?: string };
