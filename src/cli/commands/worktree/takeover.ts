import { stateEvent } from "../../../api/events.js";
import { isCurrent } from "../../../api/steering.js";
import { CrewError } from "../../../system/errors.js";
import { shortId } from "../../../system/text.js";
import { sinceLanding } from "../../../task/history.js";
import { takeTaskLock } from "../../../task/lock.js";
import { workflowOf } from "../../../workflow/definition.js";
import type { CommandContext } from "../../context.js";
import { interruption } from "../../input.js";
import { note, paint, print, printJson } from "../../output/output.js";
import { findLocalTask, prepareByHand, withLockedTask } from "./locked-task.js";

export async function takeover(context: CommandContext, given: string, options: { json?: boolean }): Promise<void> {
  const api = await context.api();
  const found = await findLocalTask(context, given);
  const { task, project } = found;
  const task_id = task.id;
  const id = shortId(task_id);
  if (task.state === "done") throw new CrewError(`Task ${id} is done. To undo what it landed: crew revert ${id}`);
  // The sweep clears a cancelled task's worktree, and would do so under the person's hands.
  if (task.cancelled_at) throw new CrewError(`Task ${id} is cancelled. Bring it back first: crew retry ${id}`);

  const sessions = (await api.call("gettask", { task_id })).sessions.filter((session) => isCurrent(task, session));
  const workflow = workflowOf(await context.catalog(), task);
  const rework = workflow?.reworkTarget;
  const since = sinceLanding(sessions);
  const reworking =
    task.recover_to !== null || since.some(({ step, status }) => step === rework || status === "rejected");
  // No later step would take a person's edits to the target.
  if (since.length < sessions.length && !reworking) {
    throw new CrewError(
      `Task ${id} has landed, and has no worktree. Edit the target, or: crew retry ${id} --at ${rework}`,
    );
  }

  const { settled_sessions } = await api.call("parktask", { task_id, message: "Taken over by a person." });
  // After the park, so that no session is younger than the event and passes for the author of the person's edits.
  await api.call("logevent", { task_id, ...stateEvent("takeover", "A person took over the worktree.") });
  if (settled_sessions > 0) note(paint("dim", "Waiting for the agent to stop."));

  const signal = interruption();
  const lock = await takeTaskLock(context.home, task_id, signal);
  const { path, cwd, branch } = await withLockedTask(
    context,
    { project, taskId: task_id, lock, signal },
    ({ repository }) => prepareByHand(context, repository, found),
  ).catch((error: unknown) => {
    if (error instanceof CrewError) error.message += `\nThe task stays parked until: crew retry ${id}`;
    throw error;
  });
  if (options.json) return printJson({ task_id, path, cwd, branch });
  print(cwd);
  note(paint("dim", `The worktree is yours, and there is no need to commit. Hand it back with: crew retry ${id}`));
}
