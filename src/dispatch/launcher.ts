import type { CrewApi, Input } from "../api/actions.js";
import type { DispatchState } from "../api/dispatch-state.js";
import { isApiError } from "../api/errors.js";
import type { Session } from "../api/session.js";
import type { Crew } from "../worker/crew.js";
import { thisWorker } from "../worker/lease.js";
import type { Route } from "./decision.js";
import { claimOnce } from "./lost-claims.js";

export type Claim = Omit<Input<"claimtask">, "worker"> & {
  task_id: string;
  /** The joined host that makes the claim, and the run that it took up. */
  joined?: { host: string; run: string };
};

export type LaunchResult =
  /** `ended` resolves when the run's worker has ended, and keeps this process alive until then. */
  | { kind: "started"; session: Session; ended(): Promise<void> }
  /** It waits for a joined host, which makes the claim. `fresh` is false if it waited already. */
  | { kind: "queued"; task_id: string; queue: string; fresh: boolean; ended(): Promise<void> }
  /** The task has moved on, or its slot has gone to another. */
  | { kind: "refused"; reason: string };

/** Starts a run. The claim is the launcher's to make, since only it knows when a worker takes the run up. */
export interface Launcher {
  launch(crew: Crew, claim: Claim, route?: Route): Promise<LaunchResult>;
  /** Whether it knows, apart from the board, that a session's run is over. It must not throw. */
  sawEnd?(crew: Crew, session: Session): Promise<boolean>;
  /** Follows each tick's launches: ends what is left of the runs that the board has no more use for. */
  reconcile?(crew: Crew, state: DispatchState, thorough: boolean): Promise<void>;
  close?(): Promise<void>;
}

/** Claims in this process's name, so that a session is never without a worker whose death a tick can see. */
export async function claimHere(api: CrewApi, { joined, ...claim }: Claim) {
  try {
    const { session } = await claimOnce(api, { ...claim, worker: { ...thisWorker(), ...joined } });
    return { kind: "claimed", session } as const;
  } catch (error) {
    if (isApiError(error, "conflict", "not_found")) return { kind: "refused", reason: error.message } as const;
    throw error;
  }
}
