import type { AgentExecutor } from "../agents/executor.js";
import type { ExecutorRegistry } from "../agents/registry.js";
import { executorsById } from "../app/engine.js";
import { loadSetup } from "../app/setup.js";
import { openBoard } from "../board/open.js";
import { CrewError } from "../system/errors.js";
import { createLogger } from "../system/logger.js";
import { admitRun } from "./admission.js";
import { fileRun, makeRunFolder } from "./board.js";
import { type RuntimeConfig, settingsOf } from "./config.js";
import { type RuntimeContext, validateContext } from "./context.js";
import { invoke } from "./invocation.js";
import { lockRun } from "./owner.js";
import type { RunObservers } from "./reporter.js";
import { freeze, homeOf, inPlaceRunOf, noSuchRun, readFrozen, settleRequest } from "./request.js";
import type { RunState } from "./state.js";
import { readSteering, type SteeringOptions } from "./steering.js";
import { standaloneWorkflow } from "./steps.js";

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
    const api = openBoard(home.boardFile);
    try {
      await fileRun(api, request);
      const workflow = standaloneWorkflow(setup.catalog);
      const catalog = { ...setup.catalog, workflows: [workflow] };
      const crew = { ...setup, catalog, home, api, inPlace, log: createLogger({}) };
      return await invoke({ crew, workflow, request, steering, resume, observers: options, signal: options.signal });
    } finally {
      await api.close();
    }
  } finally {
    lock.release();
  }
}
