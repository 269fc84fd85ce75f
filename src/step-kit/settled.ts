import type { StepContext } from "./context.js";

/** No person makes an edit in so short a time, and one that was made would still be rescued. */
const TRUSTED_MS = 1000;

interface Sighting {
  sessionId: string;
  commit: string;
  at: number;
}

/** By the scope of the worker, which holds the task's lock from one step to the next. */
const sightings = new WeakMap<StepContext["scope"], Sighting>();

/** Notes that the worktree was just seen to hold exactly `commit`. The step must do nothing more to it. */
export function noteSettled({ scope, sessionId }: StepContext, commit: string): void {
  sightings.set(scope, { sessionId, commit, at: performance.now() });
}

/** Whether the worktree was seen a moment ago to hold exactly `commit`, and no step has done any work since. */
export function isSettled({ scope, sessionId, history }: StepContext, commit: string): boolean {
  const seen = sightings.get(scope);
  if (seen?.commit !== commit || performance.now() - seen.at > TRUSTED_MS) return false;
  return seen.sessionId === sessionId || seen.sessionId === history.findLast(({ skipped }) => !skipped)?.id;
}
