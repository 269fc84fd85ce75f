import type { Client } from "@temporalio/client";
import type { DispatchState } from "../../api/dispatch-state.js";
import { leaseMs } from "../../api/host.js";
import type { Session } from "../../api/session.js";
import type { Route } from "../../dispatch/decision.js";
import type { Claim, Launcher, LaunchResult } from "../../dispatch/launcher.js";
import { livenessOf } from "../../dispatch/recovery.js";
import type { Home } from "../../settings/home.js";
import type { TemporalSettings } from "../../settings/hosts.js";
import { messageOf } from "../../system/errors.js";
import type { Crew } from "../../task/crew.js";
import { tidyRemote } from "../remote-refs.js";
import { hostRules, noteOutage } from "../routing.js";
import { ACTIVITY, connectionOptions, loadClientSdk, type Run, runId, temporalError } from "./sdk.js";

/** For this long after a failure no run is offered, so that a tick does not wait for Temporal once for each task. */
const FAILURE_PAUSE_MS = 2000;

/** Queues runs in Temporal. The host that accepts a run claims the task. What this class remembers only saves calls. */
export class TemporalLauncher implements Launcher {
  readonly hosts = hostRules;
  readonly #runs: TemporalRuns;
  /** The queue of each run that no host is known to have claimed. */
  readonly #queued = new Map<string, string>();
  /** The project of each run that had a session at the last tick. */
  #running = new Map<string, string | undefined>();
  readonly #untidy = new Set<string | undefined>();
  #latest: DispatchState | undefined;
  #tidying: Promise<void> | undefined;
  readonly #endings = new Set<Promise<void>>();
  #failure: { at: number; reason: string } | undefined;

  constructor(
    home: Home,
    private readonly settings: TemporalSettings,
  ) {
    this.#runs = new TemporalRuns(home, settings);
  }

  async launch({ home, settings }: Crew, { task_id, after }: Claim, route?: Route): Promise<LaunchResult> {
    if (!route) return { kind: "refused", reason: "The plan gave the run no queue." };
    if (this.#failure && performance.now() - this.#failure.at < FAILURE_PAUSE_MS) {
      return { kind: "refused", reason: this.#failure.reason };
    }
    const id = runId({ task_id, after });
    const start = () => this.#runs.start({ task_id, after }, route, leaseMs(settings.limits));
    try {
      let fresh = await start();
      if (!fresh && this.#queued.get(id) !== route.queue) {
        const open = await this.#runs.look(id);
        if (open?.queue !== route.queue) fresh = await this.#runs.withdraw(id).then(start);
      }
      this.#queued.set(id, route.queue);
      noteOutage(home, undefined);
      return { kind: "queued", task_id, queue: route.queue, fresh, ended: () => this.#runs.ended(id) };
    } catch (cause) {
      const error = temporalError(this.settings, cause);
      this.#failure = { at: performance.now(), reason: error.message };
      noteOutage(home, error.message);
      throw error;
    }
  }

  /** The worker must also be silent, since a restart of Temporal can time out a healthy run. */
  async sawEnd({ settings }: Crew, session: Session): Promise<boolean> {
    const id = session.worker?.run;
    if (!id || livenessOf(session, leaseMs(settings.limits)) !== "silent") return false;
    return this.#runs.look(id).then(
      (open) => open === undefined,
      () => false,
    );
  }

  async reconcile(crew: Crew, state: DispatchState, thorough: boolean): Promise<void> {
    const running = new Map(
      state.active_sessions.flatMap(({ worker, project }) => (worker?.run ? [[worker.run, project]] : [])),
    );
    const due = new Set(
      state.ready_tasks.map(({ id, latest_session }) => runId({ task_id: id, after: latest_session?.id ?? null })),
    );
    for (const id of this.#queued.keys()) {
      if (due.has(id)) continue;
      this.#queued.delete(id);
      if (!running.has(id)) this.#end(crew, this.#withdrawIfWaiting(id));
    }
    for (const [id, project] of this.#running) {
      if (running.has(id)) continue;
      this.#end(crew, this.#runs.cancel(id));
      this.#untidy.add(project);
    }
    // A new run shows that Temporal is back. Its start may have seemed to fail, and then no later launch clears the
    // outage.
    if (this.#latest && [...running.keys()].some((id) => !this.#running.has(id))) noteOutage(crew.home, undefined);
    this.#running = running;
    const open = new Set(state.ready_tasks.map(({ id }) => id));
    for (const { id, project } of this.#latest?.ready_tasks ?? []) if (!open.has(id)) this.#untidy.add(project);
    if (thorough) for (const { id } of state.projects) this.#untidy.add(id);
    this.#latest = state;
    this.#tidying ??= this.#tidy(crew).finally(() => {
      this.#tidying = undefined;
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.#tidying, ...this.#endings]);
    await this.#runs.close();
  }

  async #withdrawIfWaiting(id: string): Promise<void> {
    if ((await this.#runs.look(id))?.taken === false) await this.#runs.withdraw(id);
  }

  /** Runs in the background. If it fails, the board still refuses the run's claim and its heartbeats. */
  #end({ log }: Crew, work: Promise<void>): void {
    const ending = work.catch((error) => log.debug(messageOf(error))).finally(() => this.#endings.delete(ending));
    this.#endings.add(ending);
  }

  /** Deletes spent refs from the remotes. It runs in the background, since each remote takes a while. */
  async #tidy(crew: Crew): Promise<void> {
    for (const id of this.#untidy) {
      this.#untidy.delete(id);
      const project = this.#latest?.projects.find((one) => one.id === id);
      if (project) await tidyRemote(crew, project, new Set(this.#latest?.ready_tasks.map((task) => task.id)));
    }
  }
}

const CALL_MS = 5000;
/** How long a run waits for the one host that it was sent to in place of others. */
const EXPIRY_MS = 30_000;
/** Temporal wants a limit. Crew's own deadlines and caps end a run long before it. */
const LONGEST_RUN_MS = 30 * 86_400_000;

/** The dispatcher's calls to Temporal. Each has a deadline. */
export class TemporalRuns {
  readonly #sdk: ReturnType<typeof loadClientSdk>;
  readonly #client: Client;

  constructor(home: Home, settings: TemporalSettings) {
    this.#sdk = loadClientSdk(home);
    const channelArgs = { "grpc.max_reconnect_backoff_ms": 2000 };
    const options = { ...connectionOptions(home, settings), connectTimeout: CALL_MS, channelArgs };
    const connection = this.#sdk.Connection.lazy(options);
    this.#client = new this.#sdk.Client({ connection, namespace: settings.namespace });
  }

  /** Returns false if the run is open already. */
  async start(run: Run, { queue, expires }: Route, heartbeatTimeout: number): Promise<boolean> {
    const options = {
      id: runId(run),
      args: [run],
      taskQueue: queue,
      heartbeatTimeout,
      startToCloseTimeout: LONGEST_RUN_MS,
      scheduleToStartTimeout: expires ? EXPIRY_MS : undefined,
      // Only the dispatcher retries, so that the board's caps count every attempt.
      retry: { maximumAttempts: 1 },
    };
    try {
      await this.#call(() => this.#client.activity.start(ACTIVITY, options));
      return true;
    } catch (error) {
      if (error instanceof this.#sdk.ActivityExecutionAlreadyStartedError) return false;
      throw error;
    }
  }

  /** Undefined once the run is over. */
  async look(id: string): Promise<{ queue: string; taken: boolean } | undefined> {
    const found = await this.#unlessGone(() => this.#client.activity.getHandle(id).describe());
    return found?.status === "RUNNING" ? { queue: found.taskQueue, taken: found.runState !== "SCHEDULED" } : undefined;
  }

  /** Takes a run out of its queue. A host that has just taken it up goes on, since the board decides. */
  async withdraw(id: string): Promise<void> {
    await this.#unlessGone(() => this.#client.activity.getHandle(id).terminate("The task no longer waits here."));
  }

  /** Has the run's host end its worker. */
  async cancel(id: string): Promise<void> {
    if (!(await this.look(id))) return;
    await this.#unlessGone(() => this.#client.activity.getHandle(id).cancel("Its session has ended."));
  }

  /** Resolves when the run is over, however it ended. */
  async ended(id: string): Promise<void> {
    await Promise.allSettled([this.#client.activity.getHandle(id).result()]);
  }

  async close(): Promise<void> {
    await this.#client.connection.close();
  }

  #call<T>(work: () => Promise<T>): Promise<T> {
    return this.#client.withDeadline(Date.now() + CALL_MS, work);
  }

  async #unlessGone<T>(work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await this.#call(work);
    } catch (error) {
      if (error instanceof this.#sdk.ActivityNotFoundError) return undefined;
      throw error;
    }
  }
}
