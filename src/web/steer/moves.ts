// What `crew retry`, `crew park` and `crew cancel` do.

import { stateEvent } from "../../api/events.js";
import { stalledAt } from "../../api/steering.js";
import { call } from "../data/api.js";
import { taskLink } from "../data/route.js";
import { announce } from "../ui/action.js";
import { shortId } from "../ui/format.js";
import { confirm } from "./confirm.js";

/** Queues a task again: at the step `at`, or else where it stopped. */
export async function retry(task_id: string, { advice = "", at }: { advice?: string; at?: string } = {}) {
  const { task, sessions } = await call("gettask", { task_id });
  if (at === undefined && (task.state === "done" || task.status === "running")) {
    throw new Error(`The task is ${task.status} now, so there is nothing to retry.`);
  }
  const step = at ?? stalledAt(task, sessions.at(-1));
  // First, since a daemon starts the task the moment that it is queued.
  if (advice.trim()) await call("logevent", { task_id, ...stateEvent("advice", advice.trim()) });
  if (step) await call("recovertask", { task_id, target_phase: step });
  else if (task.state === "parked") await call("updatetask", { task_id, state: "todo" });
  announce(`Queued ${shortId(task_id)}${step ? ` at ${step}` : ""}.`, taskLink(task_id));
}

export async function park(task_id: string): Promise<void> {
  await call("parktask", { task_id, message: "Parked by hand." });
  announce(`Parked ${shortId(task_id)}. Its work is kept.`);
}

export function cancel({ id, title }: { id: string; title: string }): void {
  confirm({
    title: "Cancel this task?",
    warning: `“${title}” stops, and tasks that depend on it stay blocked. You can retry it later.`,
    verb: "Cancel task",
    work: () => call("canceltask", { task_id: id }).then(() => announce(`Cancelled ${shortId(id)}.`)),
  });
}
