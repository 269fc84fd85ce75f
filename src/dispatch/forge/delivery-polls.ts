import { z } from "zod";
import type { DispatchState, ReadyTask } from "../../api/dispatch-state.js";
import { withFacts } from "../../api/facts.js";
import { FileCache } from "../../forge/file-cache.js";
import type { Home } from "../../settings/home.js";
import { waitOf } from "../../workflow/waits.js";

const deliveryPollSchema = z.object({ over: z.boolean(), reason: z.string() });

/** What the last scheduled tick saw of a delivery: whether its step has something to do, and if not, why not. */
export type DeliveryPoll = z.output<typeof deliveryPollSchema>;

/** By the id of the paused session, so that none outlives its wait. */
export function deliveryPolls(home: Home): FileCache<DeliveryPoll> {
  return new FileCache(home, "sighting", deliveryPollSchema);
}

/** The state, with each delivery's wait as it was last seen. It reads only the home, so any tick can afford it. */
export function withDeliveryPolls(home: Home, state: DispatchState): DispatchState {
  const ready_tasks = state.ready_tasks.map((task): ReadyTask => {
    const session = task.latest_session;
    const seen = session && waitOf(session)?.kind === "delivery" && deliveryPolls(home).read(session.id);
    if (!seen) return task;
    const latest_session = withFacts(session, seen.over ? { wait_for: undefined } : { wait_reason: seen.reason });
    return { ...task, latest_session };
  });
  return { ...state, ready_tasks };
}
