import type { AgentExecutor } from "../agents/executor.js";
import type { ExecutorRegistry } from "../agents/registry.js";
import { driveTask, executorsById, type TaskState } from "../app/engine.js";
import { loadSetup } from "../app/setup.js";
import { withBoard } from "../board/open.js";
import type { Decision } from "../dispatch/decision.js";
import { clearAbandoned } from "../dispatch/recovery.js";
import { OpenSpec } from "../steps/spec/openspec.js";
import { dropSnapshots } from "../steps/spec/workspace.js";
import { formatDuration, wakingDeadline } from "../system/clock.js";
import { CrewError, messageOf } from "../system/errors.js";
import { createLogger } from "../system/logger.js";
import { ProcessScope } from "../system/process-scope.js";
import { thisProcess } from "../system/process-table.js";
import { clip } from "../system/text.js";
import { type Crew, type Setup, unavailableProviders } from "../task/crew.js";
import type { InPlaceRun } from "../task/scope.js";
import type { Workflow } from "../workflow/definition.js";
import { requireCheckout } from "../worktree/in-place.js";
import { fileRun, makeRunFolder, taskIdOf } from "./board.js";
import { type RuntimeConfig, settingsOf } from "./config.js";
import { Reporter, type RunEnd, type RunObservers, standaloneWorkflow } from "./events.js";
import {
  freeze,
  homeOf,
  inPlaceRunOf,
  noSuchRun,
  type RunRequest,
  type RuntimeContext,
  readFrozen,
  settleRequest,
  validateContext,
} from "./request.js";
import { lockRun, type RunState, refuseLiveOwner, stateOf } from "./state.js";
import {
  readSteering,
  refuseStaleArchive,
  refuseUnasked,
  requeue,
  type Steering,
  type SteeringOptions,
} from "./steering.js";

export interface RunOptions extends RunObservers, SteeringOptions {
  context: RuntimeContext;
  /** A resume may leave out the configuration and the change's name. If it gives them, they must be the same. */
  config?: RuntimeConfig;
  change?: string;
  resume?: boolean;
  /** Providers of the program's own, by id. */
  registry?: ExecutorRegistry | Record<string, AgentExecutor>;
  /** Stops the run. The call returns once the agent and the checks have ended. */
  signal?: AbortSignal;
}

/**
 * Takes a change from design to archive in the caller's own checkouts, and resolves to where it stands: also when
 * it has paused or failed. A request that is refused is a `CrewError`.
 */
export function runCoreWorkflow(options: RunOptions): Promise<RunState> {
  return runRequest(options);
}

/** The same, for a context and a configuration that were read from files. */
export async function runRequest(
  options: Omit<RunOptions, "context" | "config"> & { context: unknown; config?: unknown },
): Promise<RunState> {
  const { resume = false } = options;
  const context = validateContext(options.context);
  const steering = readSteering(options, resume);
  const home = homeOf(context);
  const executors = executorsById(options.registry);
  const registered = Object.keys(executors);
  const taken = new CrewError(`The run ${context.runId} has already begun. Resume it, or use a new runId.`);

  const frozen = readFrozen(home);
  if (resume && !frozen) throw noSuchRun(context);
  const request = settleRequest(context, options, frozen, registered);
  if (frozen && !resume) throw taken;
  const inPlace = inPlaceRunOf(request);
  const setup = loadSetup(home, { settings: settingsOf(request.config, registered), executors });
  if (!resume) await admitRun(request, setup);

  makeRunFolder(home);
  const lock = lockRun(home, context.runId);
  try {
    if (!resume && readFrozen(home)) throw taken;
    if (!resume) freeze(home, request);
    // Never `connect`: a board named in the environment is the daemon's, not this run's.
    return await withBoard(home.boardFile, async (api) => {
      await fileRun(api, request);
      const workflow = standaloneWorkflow(setup.catalog);
      const catalog = { ...setup.catalog, workflows: [workflow] };
      const crew = { ...setup, catalog, home, api, inPlace, log: createLogger({}) };
      return invoke({ crew, workflow, request, steering, resume, observers: options, signal: options.signal });
    });
  } finally {
    lock.release();
  }
}

/** Refuses a run that could not get to its end, before it has a folder and before any agent is paid. */
async function admitRun({ change, config, context }: RunRequest, setup: Setup): Promise<void> {
  if (!config.enabled) throw new CrewError('The configuration has "enabled": false. Set it to true to start a run.');
  const [missing] = unavailableProviders(setup).values();
  if (missing) throw new CrewError(missing);
  const scope = new ProcessScope(homeOf(context).path("run", "dispatcher"));
  const host = { scope, timeoutMs: setup.settings.limits.gitTimeoutMs };
  for (const { path } of context.repositories) await requireCheckout(path, host);
  const openspec = new OpenSpec(context.artifactRoot, change);
  if (openspec.has(openspec.folder)) {
    throw new CrewError(`${context.artifactRoot} already has ${openspec.folder}. Give the change a new name.`);
  }
}

/** One `run` or `resume`, by the process that holds the run's lock. */
interface Invocation {
  crew: Crew & { inPlace: InPlaceRun };
  workflow: Workflow;
  request: RunRequest;
  steering: Steering;
  resume: boolean;
  observers: RunObservers;
  signal: AbortSignal | undefined;
}

type End = { status: RunEnd; message: string };

async function invoke(invocation: Invocation): Promise<RunState> {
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
  const message = `The run did not finish within ${formatDuration(timeoutMs ?? 0)} (limits.timeoutMs).`;
  return { status: "failed", message };
}

function endOf({ task, sessions }: TaskState, waiting: Decision | undefined): End {
  const latest = sessions.at(-1);
  if (task.state === "done") return { status: "succeeded", message: latest?.notes || "Archived." };
  if (task.pending) return { status: "paused", message: task.pending.message };
  if (!waiting && latest?.failure_reason) return { status: "failed", message: latest.failure_reason };
  const cause = waiting?.reason ?? task.park_reason ?? "The run has stopped.";
  return { status: "blocked", message: latest?.status === "rejected" ? `${cause}\n\n${latest.notes}` : cause };
}
