import type { Explanation } from "../../api/actions/insight.js";
import { decisionsOf } from "../../api/steering.js";
import type { PendingRequest, Task } from "../../api/task.js";
import { shortId } from "../../system/text.js";

/** Why a task that no tick looks at stands still: it is done, cancelled, parked, or waits for a person. */
export function explainInactive(task: Task): Explanation {
  const { id: task_id, title, project, status, step } = task;
  return { task_id, title, project, status, step, action: "none", code: null, until: null, ...cause(task) };
}

function cause(task: Task): Pick<Explanation, "reason" | "fix"> {
  const id = shortId(task.id);
  if (task.state === "done") return { reason: "It is done.", fix: null };
  if (task.cancelled_at) return { reason: task.park_reason ?? "It was cancelled.", fix: `crew retry ${id}` };
  if (task.pending) return { reason: task.pending.message, fix: answerCommands(task.id, task.pending).join("\n") };
  return { reason: task.park_reason ?? "It was filed as parked.", fix: `crew retry ${id}` };
}

/** A command for each decision that the request takes. */
export function answerCommands(taskId: string, request: PendingRequest): string[] {
  const id = shortId(taskId);
  const special = new Map([
    ["answer", `crew answer ${id} "YOUR ANSWER"`],
    ["approve", `crew approve ${id}`],
    ["reject", `crew reject ${id} -m "WHY"`],
    ["change", `crew answer ${id} change -m "WHAT TO CHANGE"`],
    ["reduce", `crew answer ${id} reduce -m "WHAT TO LEAVE OUT"`],
    ["refute", `crew answer ${id} refute -m "WHAT YOU SAW"`],
  ]);
  return decisionsOf(request).map((decision) => special.get(decision) ?? `crew answer ${id} ${shellWord(decision)}`);
}

/** People paste these commands, and an agent may have written the word. */
export function shellWord(text: string): string {
  return /^[\w/][\w./:@%+-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
