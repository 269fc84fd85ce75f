import { driveTask, type TaskState } from "../app/engine.js";
import type { Decision } from "../dispatch/decision.js";
import { clearAbandoned } from "../dispatch/recovery.js";
import { dropSnapshots } from "../steps/spec/workspace-in-place.js";
import { formatDuration, wakingDeadline } from "../system/clock.js";
import { messageOf } from "../system/errors.js";
import { thisProcess } from "../system/process-table.js";
import { clip } from "../system/text.js";
import type { InPlaceRun } from "../task/scope.js";
import type { Crew } from "../worker/crew.js";
import type { Workflow } from "../workflow/definition.js";
import { taskIdOf } from "./board.js";
import type { RunEnd } from "./ledger.js";
import { refuseLiveOwner } from "./owner.js";
import { Reporter, type RunObservers } from "./reporter.js";
import type { RunRequest } from "./request.js";
import { type RunState, stateOf } from "./state.js";
import { refuseStaleArchive, refuseUnasked, requeue, type Steering } from "./steering.js";

/** One `run` or `resume`, by the process that holds the run's lock. */
export interface Invocation {
  crew: Crew & { inPlace: InPlaceRun };
  workflow: Workflow;
  request: RunRequest;
  steering: Steering;
  resume: boolean;
  observers: RunObservers;
  signal: AbortSignal | undefined;
}

type End = { status: RunEnd; message: string };

export async function invoke(invocation: Invocation): Promise<RunState> {
  const { crew, request } = invocation;
  try {
    return await runInvocation(invocation);
  } finally {
    // No daemon cleans up a run's folder, so the snapshots are removed here. An unfinished run still needs them.
    const { task } = await crew.api.call("gettask", { id: taskIdOf(request.context) });
    if (task.state === "done") dropSnapshots(crew.home);
  }
}

async function runInvocation(invocation: Invocation): Promise<RunState> {
  const { crew, workflow, request, steering, resume } = invocation;
  const task_id = taskIdOf(request.context);
  const read = () => crew.api.call("gettask", { id: task_id });
  const log = (what: string, message: string) =>
    crew.api.call("logevent", { task_id, type: `workflow_${what}`, message: clip(message, 20_000) });

  const found = await read();
  refuseLiveOwner(found, request.context.runId, steering.recoverInterrupted.length > 0);
  const reporter = new Reporter(invocation.observers, workflow, read, found);
  await settleDeadOwner(crew, found);
  const board = await read();
  const state = stateOf(board, workflow, request.context);
  if (state.completion.archived) await refuseStaleArchive(crew, crew.inPlace, state, steering);
  if (state.status === "succeeded") return state;
  refuseUnasked(steering, board, state);

  await log(resume ? "resumed" : "started", JSON.stringify(thisProcess()));
  const end = await proceed(invocation, board, state, reporter).catch(
    (error): End => ({ status: "failed", message: messageOf(error) || "The run failed without a message." }),
  );
  await log(end.status, end.message);
  await reporter.catchUp();
  return stateOf(await read(), workflow, request.context);
}

/** Whatever the last owner left running is ended first, so that the files hold still while a person inspects them. */
async function settleDeadOwner(crew: Crew, { sessions }: TaskState): Promise<void> {
  await clearAbandoned(crew);
  const session = sessions.at(-1);
  if (session?.status !== "running") return;
  const failure_reason = `The process that owned the run (pid ${session.worker?.pid}) is gone.`;
  await crew.api.call("finishsession", { session_id: session.id, status: "failed", failure_reason });
}

async function proceed(invocation: Invocation, board: TaskState, state: RunState, reporter: Reporter): Promise<End> {
  const { crew, workflow, steering, request, signal } = invocation;
  const { interruptedStep: step } = state;
  if (step && !steering.recoverInterrupted.includes(step)) {
    const message = `The step ${step} was interrupted while it wrote. Inspect the files, then resume with --recover ${step}`;
    return { status: "blocked", message };
  }
  if (invocation.resume) await requeue(crew, workflow, board, state, steering);

  const { timeoutMs } = request.config.limits;
  const late = new AbortController();
  const deadline = timeoutMs === undefined ? undefined : wakingDeadline(timeoutMs, () => late.abort());
  const stop = signal ? AbortSignal.any([signal, late.signal]) : late.signal;
  const waiting = await driveTask({ ...crew, observe: (entry) => reporter.hear(entry) }, board.task.id, stop)
    .catch((error) => (stop.aborted ? undefined : Promise.reject(error)))
    .finally(() => deadline?.cancel());

  const after = await crew.api.call("gettask", { id: board.task.id });
  if (after.task.state === "done" || after.task.state === "parked" || !stop.aborted) return endOf(after, waiting);
  if (signal?.aborted) return { status: "cancelled", message: "The run was cancelled." };
  return {
    status: "failed",
    message: `The run did not finish within ${formatDuration(timeoutMs ?? 0)} (limits.timeoutMs).`,
  };
}

function endOf({ task, sessions }: TaskState, waiting: Decision | undefined): End {
  const latest = sessions.at(-1);
  if (task.state === "done") return { status: "succeeded", message: latest?.notes || "Archived." };
  if (task.pending) return { status: "paused", message: task.pending.message };
  if (!waiting && latest?.failure_reason) return { status: "failed", message: latest.failure_reason };
  const cause = waiting?.reason ?? task.park_reason ?? "The run has stopped.";
  return { status: "blocked", message: latest?.status === "rejected" ? `${cause}\n\n${latest.notes}` : cause };
}
