import { z } from "zod";
import type { ReadyTask } from "../../api/dispatch-state.js";
import { CARRIED, type Session } from "../../api/session.js";
import { deliverySchema } from "../../task/delivery.js";
import { recall } from "../../task/history.js";
import { type Turn, workSchema } from "../../worktree/remote/contract.js";

/** Where the task's work stood when the session `by` ended. */
const carriedSchema = z.object({
  by: z.string(),
  /** Null when the task has no worktree, and `kept` when its work may not leave the host. */
  work: workSchema.or(z.literal("kept")).nullable(),
});

/** In a gated task's evidence: what its work changes, for a person to read before they authorize it. */
export const KEPT_CHANGE = "change.json";

export type TransferredWork = z.output<typeof carriedSchema>;

export function transferredBy(sessions: readonly Session[]): TransferredWork | undefined {
  return recall(sessions, CARRIED, carriedSchema);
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
    const delivery = deliverySchema.safeParse(session.data.delivery).data;
    if (transferredBy([session])?.by === session.id) {
      carriedDelivery = delivery ?? carriedDelivery;
      return session;
    }
    const { conflict: _conflict, reading_at: _reading, ...data } = session.data;
    // A pushed branch's head is found again on the remote, and taken in again.
    if (delivery)
      data.delivery = { ...delivery, head: carriedDelivery?.branch === delivery.branch ? carriedDelivery.head : null };
    return { ...session, data };
  });
}
