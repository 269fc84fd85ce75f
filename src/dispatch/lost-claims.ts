import { randomUUID } from "node:crypto";
import type { CrewApi, Input } from "../api/actions.js";
import { isApiError } from "../api/errors.js";
import { sleep } from "../system/clock.js";

const PATIENCE_MS = 5000;
const PAUSE_MS = 500;
const MOST_REMEMBERED = 1000;

/** The sessions that this process asked for and never heard of again. If one exists, nobody is at work in it. */
const unanswered = new Set<string>();

export function wentUnanswered(sessionId: string): boolean {
  return unanswered.has(sessionId);
}

/** Repeats a call for a few seconds while the board gives no answer. Use it only for calls that are safe to repeat. */
export async function retryBriefly<T>(sessionId: string, call: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  for (; ; await sleep(PAUSE_MS)) {
    try {
      return await call();
    } catch (error) {
      if (!isApiError(error, "unavailable")) throw error;
      if (performance.now() < deadline) continue;
      unanswered.add(sessionId);
      for (const old of [...unanswered].slice(0, -MOST_REMEMBERED)) unanswered.delete(old);
      throw error;
    }
  }
}

/** The session's id is chosen here, so that a repeat finds the session that an earlier try has made. */
export function claimOnce(api: CrewApi, claim: Input<"claimtask"> & { task_id: string }) {
  const id = claim.id ?? randomUUID();
  return retryBriefly(id, () => api.call("claimtask", { ...claim, id }));
}
