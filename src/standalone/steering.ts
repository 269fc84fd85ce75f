import { z } from "zod";
import { stateEvent } from "../api/events.js";
import { latestReceipt, receiptsOf } from "../api/session.js";
import type { TaskState } from "../app/engine.js";
import { subjectOf, workspaceOf } from "../steps/spec/workspace.js";
import { CrewError, describeIssues } from "../system/errors.js";
import { ProcessScope } from "../system/process-scope.js";
import type { Crew } from "../task/crew.js";
import type { InPlaceRun } from "../task/scope.js";
import type { Workflow } from "../workflow/definition.js";
import { STEP_IDS, stepNameOf } from "./events.js";
import type { RunState } from "./state.js";

const LONGEST_ANSWER = 20_000;

const stepIds = <Id extends string>(ids: readonly [Id, ...Id[]]) =>
  z.preprocess((value) => [value ?? []].flat(), z.array(z.enum(ids)));

const steeringSchema = z.object({
  answer: z.string().max(LONGEST_ANSWER).regex(/\S/, "must not be blank").optional(),
  approve: stepIds(["archive"]),
  recoverInterrupted: stepIds(STEP_IDS),
  invalidate: stepIds(STEP_IDS),
});

/** What a person says when they resume a run. Steps go by their ids, one or several. */
export interface SteeringOptions {
  answer?: string;
  approve?: string | readonly string[];
  /** Lets a write that was cut short run again. */
  recoverInterrupted?: string | readonly string[];
  /** Does a step again although its evidence holds, and so all the steps after it. */
  invalidate?: string | readonly string[];
}

export type Steering = z.output<typeof steeringSchema>;

export function readSteering(options: SteeringOptions, resume: boolean): Steering {
  const parsed = steeringSchema.safeParse(options);
  if (!parsed.success) throw new CrewError(`Cannot resume with that: ${describeIssues(parsed.error)}.`);
  if (resume || Object.values(parsed.data).every((given) => !given?.length)) return parsed.data;
  throw new CrewError("An answer, an approval, a recovery or an invalidation needs a run to resume.");
}

/** Nothing is granted in advance. Saying again what was already recorded is harmless, and grants nothing. */
export function refuseUnasked({ answer, approve }: Steering, { sessions }: TaskState, state: RunState): void {
  const answers = sessions.flatMap((session) => session.answer ?? []);
  if (answer !== undefined && !state.pendingQuestion && !answers.some(({ text }) => text === answer)) {
    throw new CrewError(`The run ${state.runId} has asked no question. Resume it without an answer.`);
  }
  if (approve.length > 0 && !state.pendingApproval && !answers.some(({ decision }) => decision === "approve")) {
    throw new CrewError(`The run ${state.runId} is not waiting for an approval. Resume it without one.`);
  }
}

/** An archived run's evidence is final: it either still holds, or takes a new run. */
export async function refuseStaleArchive(crew: Crew, run: InPlaceRun, state: RunState, steering: Steering) {
  const scope = new ProcessScope(crew.home.path("run", "dispatcher"));
  const workspace = workspaceOf(run, crew.home, { scope, timeoutMs: crew.settings.limits.gitTimeoutMs });
  const archived = latestReceipt(receiptsOf(state.history), { kind: "archive" });
  const holds = archived?.subject === subjectOf(await workspace.snapshot());
  if (holds && steering.invalidate.length === 0) return;
  const why = holds ? "none of its steps can be done again" : "the files have changed since";
  throw new CrewError(`The run ${state.runId} is archived, and ${why}. Start a new run, with a new runId.`);
}

/** Records what the person said, and queues the task with its counts at zero. */
export async function requeue(
  { api }: Crew,
  workflow: Workflow,
  { task }: TaskState,
  state: RunState,
  steering: Steering,
) {
  const { answer, approve, invalidate } = steering;
  const task_id = task.id;
  const request_id = task.pending?.id ?? "";
  if (state.pendingQuestion && answer)
    await api.call("answertask", { task_id, request_id, decision: "answer", text: answer });
  if (state.pendingApproval && approve.length > 0)
    await api.call("answertask", { task_id, request_id, decision: "approve" });

  // Only parked to todo resets the counts.
  await api.call("parktask", { task_id, message: "Resumed with a fresh budget." });
  const unfinished = STEP_IDS.findIndex((id) => state.steps[id]?.status !== "succeeded");
  // A step that the run has yet to reach will be done anyway, and nothing may be jumped on the way to it.
  const redo = STEP_IDS.slice(0, unfinished + 1).find((id) => invalidate.includes(id));
  if (redo) {
    await api.call("logevent", { task_id, ...stateEvent("invalidated", redo) });
    await api.call("recovertask", { task_id, target_phase: stepNameOf(workflow, redo) });
  } else await api.call("updatetask", { id: task_id, state: "todo" });

  const { provider_pauses } = await api.call("getdispatchstate", {});
  for (const { provider } of provider_pauses) await api.call("resumeprovider", { provider });
}
