import type { DispatchState, ReadyTask } from "../../api/dispatch-state.js";
import type { Project } from "../../api/project.js";
import { isCurrent } from "../../api/steering.js";
import { plural } from "../../system/text.js";
import type { Waiting } from "../decision.js";

/**
 * Keeps a task that has not begun from adding to what reviewers must read. Every task under way will open a pull
 * request, so it counts as one. `running` is how many of the project's tasks run, or are about to.
 */
export function backlogHold(
  task: ReadyTask,
  project: Project,
  { ready_tasks }: DispatchState,
  running: number,
): Waiting | undefined {
  const { id, delivery, max_open_prs: most } = project;
  if (most === null || (delivery !== "pr" && delivery !== "branch") || task.workflow === "playtest") return undefined;
  const resting = ready_tasks.filter(({ project: other, latest_session: latest, blocked, restarted_at }) => {
    return other === id && !blocked && latest && latest.status !== "running" && isCurrent({ restarted_at }, latest);
  });
  const open = resting.length + running;
  if (open < most) return undefined;
  const reason = `The project ${id} has ${plural(open, "pull request")} open or on the way, and max_open_prs is ${most}.`;
  const fix = `Merge or close one, or: crew project set ${id} max_open_prs ${open + 1}`;
  return { action: "wait", code: "project_full", reason, fix };
}
