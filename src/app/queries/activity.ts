import type { CrewApi } from "../../api/actions.js";
import type { DispatchState } from "../../api/dispatch-state.js";

const NO_TASK = "00000000-0000-0000-0000-000000000000";

/** The dispatch state without the backlog, so that it costs the same however many tasks wait. */
export function readActivity(api: CrewApi): Promise<Omit<DispatchState, "ready_tasks">> {
  return api.call("getdispatchstate", { task_id: NO_TASK });
}
