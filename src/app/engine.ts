import type { AgentExecutor } from "../agents/executor.js";
import { ExecutorRegistry } from "../agents/registry.js";
import type { CrewApi, Output } from "../api/actions.js";
import type { Decision } from "../dispatch/decision.js";
import { claimHere, type Launcher } from "../dispatch/launcher.js";
import { tick } from "../dispatch/tick.js";
import { hostRules } from "../hosts/routing.js";
import { openHome } from "../settings/home.js";
import { loadSettings, parseSettings } from "../settings/load.js";
import type { SettingsInput } from "../settings/schema.js";
import type { StepKind } from "../step-kit/context.js";
import { sleep } from "../system/clock.js";
import { CrewError } from "../system/errors.js";
import { createLogger } from "../system/logger.js";
import type { Crew } from "../task/crew.js";
import type { TranscriptEntry } from "../task/transcript.js";
import { runWorker } from "../worker/worker.js";
import type { KindTraits, WorkflowDefinition } from "../workflow/definition.js";
import { connect } from "./connect.js";
import { loadSetup } from "./setup.js";

/** A kind of step that a program adds. By default it calls no agent and may only read. */
export type CustomStepKind = StepKind & Partial<KindTraits>;

export interface EngineOptions {
  /** The home folder, found as the commands find it if left out. */
  home?: string;
  /** In place of the home's `crew.json`. */
  settings?: SettingsInput;
  /** Providers of the program's own, by id. One replaces a configured provider with the same id. */
  executors?: ExecutorRegistry | Record<string, AgentExecutor>;
  stepKinds?: Record<string, CustomStepKind>;
  workflows?: readonly WorkflowDefinition[];
  /** Called with every transcript entry. What it throws or rejects with is dropped, and affects no step. */
  onEvent?(event: TranscriptEntry): unknown;
}

export type TaskState = Output<"gettask">;

export interface Engine {
  /** The board: register projects, file tasks and answer requests here. */
  api: CrewApi;
  /**
   * Works on one task in this process until it is done, is parked, or must wait for something other than a
   * backoff; `waiting` then says what for. Aborting pauses the running step, and a later `run` resumes it.
   */
  run(taskId: string, options?: { signal?: AbortSignal }): Promise<TaskState & { waiting?: Decision }>;
  state(taskId: string): Promise<TaskState>;
  close(): Promise<void>;
}

/** The engine that the daemon runs, for a program to drive. */
export async function createEngine(options: EngineOptions = {}): Promise<Engine> {
  const home = openHome(options.home);
  const executors = executorsById(options.executors);
  const registered = Object.keys(executors);
  const settings = options.settings
    ? parseSettings(options.settings, "The settings option", registered)
    : loadSettings(home, registered);
  const steps = options.stepKinds ?? {};
  const kinds = Object.fromEntries(Object.entries(steps).map(([name, kind]) => [name, traitsOf(kind)]));
  // The engine works in this process, whatever launcher the home's daemon has.
  const own = { ...settings, launcher: { kind: "local" } } as const;
  const setup = loadSetup(home, { settings: own, executors, kinds, workflows: options.workflows });
  const api = await connect(home, settings, setup.catalog);
  const observe = (entry: TranscriptEntry) => {
    Promise.resolve(options.onEvent?.(entry)).catch(() => {});
  };
  const crew: Crew = { ...setup, home, api, observe, log: createLogger({ file: home.logFile }) };
  const state = (id: string) => api.call("gettask", { id });
  return {
    api,
    state,
    async run(taskId, { signal } = {}) {
      await state(taskId);
      const waiting = await driveTask(crew, taskId, signal, steps);
      return { ...(await state(taskId)), waiting };
    },
    close: () => api.close(),
  };
}

export function executorsById(given: EngineOptions["executors"] = {}): Record<string, AgentExecutor> {
  if (!(given instanceof ExecutorRegistry)) return given;
  return Object.fromEntries(
    given.ids().flatMap((id) => {
      const executor = given.get(id);
      return executor ? [[id, executor]] : [];
    }),
  );
}

function traitsOf({ role = null, identity = "wren", access = ["read"], prompt, does, gives, reworks }: CustomStepKind) {
  return { role, identity, access, prompt, does, gives, reworks };
}

/** Ticks and works in this process until the task is done or parked, or must wait: then it says what for. */
export async function driveTask(
  crew: Crew,
  taskId: string,
  signal?: AbortSignal,
  kinds?: Record<string, StepKind>,
): Promise<Decision | undefined> {
  const launcher: Launcher = {
    hosts: hostRules,
    async launch(_crew, claim) {
      const claimed = await claimHere(crew.api, claim);
      if (claimed.kind === "refused") return claimed;
      return {
        kind: "started",
        session: claimed.session,
        ended: () => runWorker(crew, claimed.session, { signal, kinds }),
      };
    },
  };
  while (!signal?.aborted) {
    const { decisions, launched, errors } = await tick(crew, { launcher, thorough: false, only: taskId });
    await launched[0]?.ended();
    if (errors[0]) throw new CrewError(errors[0]);
    const [decision] = decisions;
    if (!decision) return undefined;
    // The board may have refused the claim, and would refuse it again at once, so pause before the next tick.
    if (decision.action !== "wait" && launched.length === 0) await sleep(100, signal).catch(() => {});
    if (decision.action !== "wait") continue;
    if (decision.code !== "backoff" || !decision.until) return decision;
    await sleep(decision.until.getTime() - Date.now(), signal).catch(() => {});
  }
  return undefined;
}
