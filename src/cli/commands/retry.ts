import { stateEvent } from "../../api/events.js";
import type { Session } from "../../api/session.js";
import { isCurrent, stalledAt } from "../../api/steering.js";
import type { Task } from "../../api/task.js";
import { firstWriter } from "../../step-kit/worktree.js";
import { CrewError } from "../../system/errors.js";
import { shortId } from "../../system/text.js";
import { landingsOf } from "../../task/history.js";
import { workflowOf } from "../../workflow/definition.js";
import type { CommandContext } from "../context.js";
import { findTaskId } from "../lookup.js";
import { printJson, say } from "../output/output.js";
import { idOf } from "../output/standing.js";
import { findStepName } from "../workflows.js";
import { noteIfIdle } from "./add.js";

interface Options {
  message?: string;
  at?: string;
  json?: boolean;
}

export async function retry(context: CommandContext, given: string[], options: Options): Promise<void> {
  const api = await context.api();
  const ids = new Set(await Promise.all(given.map((prefix) => findTaskId(api, prefix))));
  // Every task is judged before any is changed.
  const retries = await Promise.all([...ids].map((id) => prepareRetry(context, id, options)));
  let queued = false;
  for (const carryOut of retries) queued = (await carryOut()) || queued;
  if (queued && !options.json) noteIfIdle(context);
}

/** Refuses, or gives the function that makes the change and tells whether it queued the task. */
async function prepareRetry(
  context: CommandContext,
  task_id: string,
  options: Options,
): Promise<() => Promise<boolean>> {
  const api = await context.api();
  const { task: before, sessions } = await api.call("gettask", { task_id });
  const id = shortId(task_id);
  const advice = options.message?.trim();
  if (options.at === undefined && before.state === "done") {
    throw new CrewError(`Task ${id} is done. To run it again, name a step: crew retry ${id} --at STEP`);
  }
  if (options.at === undefined && before.status === "running" && !advice) {
    throw new CrewError(
      `Task ${id} is running ${before.step}. To stop that and start over: crew retry ${id} --at STEP`,
    );
  }
  const wanted = options.at ?? stalledAt(before, sessions.at(-1));
  const step = wanted === undefined ? undefined : await findStepName(context, before.workflow, wanted);
  if (step && options.at !== undefined) await refuseToSkipLanding(context, before, sessions, step);

  return async () => {
    // First, since a daemon starts the task the moment that it is queued.
    if (advice) await api.call("logevent", { task_id, ...stateEvent("advice", advice) });
    let task = before;
    if (step) ({ task } = await api.call("recovertask", { task_id, target_phase: step }));
    else if (before.state === "parked") ({ task } = await api.call("updatetask", { task_id, state: "todo" }));

    if (options.json) printJson({ task });
    else if (task !== before) {
      const withdrawn = before.pending && !task.pending ? " What it asked is withdrawn." : "";
      say(["Queued ", idOf(task_id), `${step ? ` at ${step}` : ""}${advice ? ", with your advice" : ""}.${withdrawn}`]);
    } else if (advice) say(["Noted. The next step of ", idOf(task_id), " gets your advice."]);
    else say(["Task ", idOf(task_id), ` is already queued. If it does not start: crew why ${id}`]);
    return task !== before;
  };
}

/** From a step after the landing the task would end as done, and free its dependants, with nothing landed. */
async function refuseToSkipLanding(
  context: CommandContext,
  task: Task,
  sessions: readonly Session[],
  step: string,
): Promise<void> {
  const history = sessions.filter((session) => isCurrent(task, session));
  if (task.state === "done" || landingsOf(history).length > 0) return;
  const workflow = workflowOf(await context.catalog(), task);
  if (!workflow || !firstWriter(history, workflow)) return;
  const position = workflow.steps.findIndex(({ name }) => name === step);
  const skipped = workflow.steps.find(({ does }, at) => does === "lands" && at < position);
  if (!skipped) return;
  const id = shortId(task.id);
  throw new CrewError(
    `The work of ${id} has not landed, and from ${step} it never would. ` +
      `Land it with \`crew retry ${id} --at ${skipped.name}\`, or drop it with \`crew cancel ${id}\`.`,
  );
}
