import type { CrewApi, Input } from "../api/actions.js";
import { isApiError } from "../api/errors.js";
import type { Session } from "../api/session.js";
import type { Crew } from "../worker/crew.js";
import { thisWorker } from "../worker/lease.js";
import { claimOnce } from "./lost-claims.js";

export type Claim = Omit<Input<"claimtask">, "worker"> & { task_id: string };

export type Launch =
  /** `ended` resolves when the run's worker has ended, and keeps this process alive until then. */
  | { kind: "started"; session: Session; ended(): Promise<void> }
  /** The task has moved on, or its slot has gone to another. */
  | { kind: "refused"; reason: string };

/** Starts a run. The claim is the launcher's to make, since only it knows when a worker takes the run up. */
export interface Launcher {
  launch(crew: Crew, claim: Claim): Promise<Launch>;
}

/** Claims in this process's name, so that a session is never without a worker whose death a tick can see. */
export async function claimHere(api: CrewApi, claim: Claim) {
  try {
    const { session } = await claimOnce(api, { ...claim, worker: thisWorker() });
    return { kind: "claimed", session } as const;
  } catch (error) {
    if (isApiError(error, "conflict", "not_found")) return { kind: "refused", reason: error.message } as const;
    throw error;
  }
}
