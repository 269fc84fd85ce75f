import type { ReadyTask } from "../../api/dispatch-state.js";
import { type Fact, factOf, latestFact, withFacts } from "../../api/facts.js";
import type { Session } from "../../api/session.js";
import type { Turn } from "../../worktree/contract.js";

/** In a gated task's evidence: what its work changes, for a person to read before they authorize it. */
export const KEPT_CHANGE = "change.json";

export type TransferredWork = Fact<"carried">;

export function transferredBy(sessions: readonly Session[]): TransferredWork | undefined {
  return latestFact(sessions, "carried");
}

/** The work on the remote that these sessions last recorded. */
export function sharedWorkOf(sessions: readonly Session[]) {
  const work = transferredBy(sessions)?.work;
  return work && work !== "kept" ? work : null;
}

/** The turn that a task has on the paths of its conflict, as its host has told the board. */
export function turnOf({ id, latest_session }: ReadyTask): Turn | undefined {
  const turn = latest_session && sharedWorkOf([latest_session])?.turn;
  return turn ? { ...turn, taskId: id } : undefined;
}

/** The trees that the remote has, or had until they landed. */
export function knownTrees(sessions: readonly Session[]): string[] {
  return sessions.flatMap((session) => sharedWorkOf([session])?.tree ?? []);
}

/** A session whose work never left its host may speak of commits that the work, as carried, knows nothing of. */
export function withoutLostCommits(history: readonly Session[]): Session[] {
  let carriedDelivery: { branch: string; head: string | null } | undefined;
  return history.map((session) => {
    const delivery = factOf(session, "delivery");
    if (transferredBy([session])?.by === session.id) {
      carriedDelivery = delivery ?? carriedDelivery;
      return session;
    }
    // A pushed branch's head is found again on the remote, and taken in again.
    const head = carriedDelivery && carriedDelivery.branch === delivery?.branch ? carriedDelivery.head : null;
    return withFacts(session, {
      conflict: undefined,
      reading_at: undefined,
      delivery: delivery && { ...delivery, head },
    });
  });
}
