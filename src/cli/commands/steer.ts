import type { CrewApi } from "../../api/actions.js";
import { isEvent, stateEvent } from "../../api/events.js";
import { hasFact } from "../../api/facts.js";
import type { Project } from "../../api/project.js";
import type { Session } from "../../api/session.js";
import { isCurrent, stalledAt } from "../../api/steering.js";
import type { Task } from "../../api/task.js";
import { allTasks, findProject, findTask, findTaskId, readActivity } from "../../app/queries.js";
import { repositoryOf } from "../../landing/environment.js";
import { firstWriter } from "../../step-kit/worktree.js";
import { sleep } from "../../system/clock.js";
import { CrewError } from "../../system/errors.js";
import { createLogger } from "../../system/logger.js";
import { clip, listSome, shortId } from "../../system/text.js";
import { deliveryOf } from "../../task/delivery.js";
import { landingsOf } from "../../task/history.js";
import { workflowOf } from "../../workflow/definition.js";
import type { CommandContext } from "../context.js";
import { note, paint, printJson, say, warn } from "../output/output.js";
import { idOf } from "../output/task.js";
import { findStepName } from "../workflows.js";
import { noteIfIdle } from "./add.js";

interface Options {
  message?: string;
  json?: boolean;
}

export async function park(context: CommandContext, given: string, { message, json }: Options): Promise<void> {
  const api = await context.api();
  const { task } = await findTask(api, given);
  const id = shortId(task.id);
  if (task.state === "done") throw new CrewError(`Task ${id} is done, so there is nothing left to park.`);
  const reply = await api.call("parktask", { task_id: task.id, message: message?.trim() || "Parked by hand." });
  if (json) return printJson(reply);
  const stopped = reply.settled_sessions > 0 ? ` ${task.step} is being stopped, and its work is kept.` : "";
  say(["Parked ", idOf(task.id), `.${stopped} To go on: crew retry ${id}`]);
}

export async function cancel(context: CommandContext, given: string, { message, json }: Options): Promise<void> {
  const api = await context.api();
  const { task } = await findTask(api, given);
  const reply = await api.call("canceltask", { task_id: task.id, message: message?.trim() || undefined });
  if (json) return printJson(reply);
  if (task.cancelled_at) return say(["Task ", idOf(task.id), " was already cancelled."]);
  say(["Cancelled ", idOf(task.id), `.${task.status === "running" ? ` ${task.step} is being stopped.` : ""}`]);
}

interface RetryOptions {
  message?: string;
  at?: string;
  json?: boolean;
}

export async function retry(context: CommandContext, given: string[], options: RetryOptions): Promise<void> {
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
  options: RetryOptions,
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

const WORKFLOW = "revert";

export async function revert(context: CommandContext, given: string, options: { message?: string; json?: boolean }) {
  const api = await context.api();
  const { task: original, sessions } = await findTask(api, given);
  const id = shortId(original.id);
  const commits = landingsOf(sessions).flatMap(({ commit, changed }) => (changed ? shortId(commit) : []));
  if (commits.length === 0) {
    const instead = original.state === "done" || original.cancelled_at ? "" : ` To stop it: crew cancel ${id}`;
    throw new CrewError(`Task ${id} has landed nothing, so there is nothing to revert.${instead}`);
  }
  const reverts = await allTasks(api, { workflow: WORKFLOW });
  const refusal = whyNot(original, reverts);
  if (refusal) throw new CrewError(refusal);

  const { task } = await api.call("createtask", {
    title: `Revert "${clip(original.title, 150)}"`,
    description: [`Undo what task ${id} landed: ${commits.join(", ")}.`, options.message].filter(Boolean).join("\n\n"),
    project: original.project,
    workflow: WORKFLOW,
    priority: "high",
    reverts: original.id,
    dedupe_key: `revert:${original.id}`,
    filed_by: "human",
  });
  if (original.state === "todo" || original.state === "in_progress") {
    warn(`Task ${id} is still open, and may land again. To stop it: crew cancel ${id}`);
  }
  if (options.json) return printJson({ task });
  say(["Filed ", idOf(task.id), `, which undoes ${commits.join(", ")} and lands like any other task.`]);
  noteIfIdle(context);
}

/** A revert may itself have been reverted, and only the last in that chain can be reverted now. */
function whyNot(original: Task, reverts: readonly Task[]): string | undefined {
  const revertOf = ({ id }: Task) => reverts.find((task) => task.reverts === id && task.cancelled_at === null);
  let [last, undone] = [original, false];
  for (let next = revertOf(last); next; next = revertOf(last)) [last, undone] = [next, !undone];
  if (last === original) return undefined;
  const [id, other] = [shortId(original.id), shortId(last.id)];
  if (last.state !== "done") {
    return `Task ${id} is already being ${undone ? "reverted" : "brought back"}, by ${other}. See where that stands: crew why ${other}`;
  }
  return undone
    ? `Task ${id} was already reverted, by ${other}. To bring its work back: crew revert ${other}`
    : `Task ${id} was reverted, and then brought back by ${other}. To undo it again: crew revert ${other}`;
}

const POLL_MS = 250;

interface PauseOptions {
  all?: boolean;
  json?: boolean;
}

export async function pause(
  context: CommandContext,
  given: string | undefined,
  options: PauseOptions & { wait?: boolean },
) {
  const api = await context.api();
  const projects = await setQuiesced(api, given, options, true);
  if (!options.json) for (const { id } of projects) say(`Paused ${id}. Running steps finish, and no new one starts.`);
  if (options.wait) await drain(api, projects);
  if (options.json) printJson({ projects });
  else if (options.wait) say("Nothing is running.");
}

export async function resume(
  context: CommandContext,
  given: string | undefined,
  options: PauseOptions & { provider?: string },
) {
  const api = await context.api();
  const { provider } = options;
  if (provider !== undefined) {
    if (given !== undefined) throw new CrewError("Name a project or give --provider, and not both.");
    const reply = await api.call("resumeprovider", { provider });
    if (options.json) return printJson(reply);
    if (reply.resumed) return say(`Resumed the provider ${provider}.`);
    const paused = (await readActivity(api)).provider_pauses.map((one) => one.provider);
    return say(
      `The provider ${provider} is not paused.${paused.length > 0 ? ` These are: ${listSome(paused, 10)}.` : ""}`,
    );
  }
  const projects = await setQuiesced(api, given, options, false);
  if (options.json) return printJson({ projects });
  for (const { id, simultaneity } of projects) {
    say(`Resumed ${id}.`);
    if (simultaneity === 0) warn(`Its simultaneity is 0, so nothing starts: crew project set ${id} simultaneity 2`);
  }
}

async function setQuiesced(api: CrewApi, given: string | undefined, { all }: PauseOptions, quiesced: boolean) {
  if (all && given !== undefined) throw new CrewError("Name a project or give --all, and not both.");
  const chosen = all ? (await api.call("listprojects", {})).projects : [await findProject(api, given, "or give --all")];
  return Promise.all(chosen.map(async ({ id }) => (await api.call("updateproject", { id, quiesced })).project));
}

async function drain(api: CrewApi, projects: Project[]): Promise<void> {
  const { livenessOf } = await import("../../dispatch/recovery.js");
  for (let said = ""; ; await sleep(POLL_MS)) {
    const running = (await readActivity(api)).active_sessions
      .filter(({ project }) => project === undefined || projects.some(({ id }) => id === project))
      // With no daemon, nothing settles the session of a worker that has died.
      .filter((session) => livenessOf(session, Infinity) !== "gone")
      .map(({ task_id, step }) => `${shortId(task_id)} (${step})`);
    if (running.length === 0) return;
    const saying = `Waiting for ${listSome(running, 8)}.`;
    if (saying !== said) note(paint("dim", saying));
    said = saying;
  }
}

/** For a change that reached the target in a form that Crew cannot recognise. The step checks the commit again. */
export async function landed(
  context: CommandContext,
  given: string,
  named: string,
  options: { json?: boolean },
): Promise<void> {
  const commit = named.toLowerCase();
  const said = stateEvent("saidLanded", commit);
  if (!isEvent(said, "saidLanded")) {
    throw new CrewError(`"${clip(named, 80)}" is not a commit's id. Give 7 or more of its digits, from \`git log\`.`);
  }
  const api = await context.api();
  const { task, sessions } = await findTask(api, given);
  const history = sessions.filter((session) => isCurrent(task, session));
  const delivery = deliveryOf(task, history);
  const step = history.findLast((session) => hasFact(session, "delivery"))?.step;
  if (!step || delivery.base === null || task.state === "done") {
    throw new CrewError(
      `Task ${shortId(task.id)} has no pushed branch that waits to be merged. See: crew why ${shortId(task.id)}`,
    );
  }
  if (context.remoteUrl === undefined) {
    const crew = { home: context.home, settings: context.settings, log: createLogger({}) };
    const found = await repositoryOf(crew, await findProject(api, task.project)).delivery.confirm(delivery, commit);
    if (found.kind === "unreachable") throw new CrewError(found.reason);
    if (found.kind === "absent")
      throw new CrewError(`${commit} is not on the remote's target branch. Push it there first.`);
  }
  await api.call("logevent", { task_id: task.id, ...said });
  const reply = await api.call("recovertask", { task_id: task.id, target_phase: step });
  if (options.json) return printJson(reply);
  say(["Task ", idOf(task.id), ` goes on from ${shortId(commit)}.`]);
  noteIfIdle(context);
}
