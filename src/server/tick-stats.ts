import type { Decision, WaitCode } from "../dispatch/decision.js";

/** What the dispatcher in this process knows of its own ticks. */
export class TickStats {
  ticks = 0;
  seconds = 0;
  lastSeconds = 0;
  errors = 0;
  /** The tasks that the latest tick left waiting, by reason. */
  waits = new Map<WaitCode, number>();

  record({ decisions, errors }: { decisions: readonly Decision[]; errors: readonly string[] }, ms: number): void {
    this.ticks++;
    this.lastSeconds = ms / 1000;
    this.seconds += this.lastSeconds;
    this.errors += errors.length;
    // A reason that no task has any more stays at zero, so that its graph drops and has no gap.
    for (const code of this.waits.keys()) this.waits.set(code, 0);
    for (const decision of decisions) {
      if (decision.action !== "wait" || decision.code === "running") continue;
      this.waits.set(decision.code, (this.waits.get(decision.code) ?? 0) + 1);
    }
  }
}
