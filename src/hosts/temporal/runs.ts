import type { Client } from "@temporalio/client";
import type { Route } from "../../dispatch/decision.js";
import type { Home } from "../../settings/home.js";
import type { TemporalSettings } from "../../settings/hosts.js";
import { ACTIVITY, connectionOptions, loadClientSdk, type Run, runId } from "./sdk.js";

const CALL_MS = 5000;
/** How long a run waits for the one host that it was sent to in place of others. */
const EXPIRY_MS = 30_000;
/** Temporal wants a limit. Crew's own deadlines and caps end a run long before it. */
const LONGEST_RUN_MS = 30 * 86_400_000;

/** The dispatcher's calls to Temporal. Each has a deadline. */
export class Runs {
  readonly #sdk: ReturnType<typeof loadClientSdk>;
  readonly #client: Client;

  constructor(home: Home, settings: TemporalSettings) {
    this.#sdk = loadClientSdk(home);
    const channelArgs = { "grpc.max_reconnect_backoff_ms": 2000 };
    const connection = this.#sdk.Connection.lazy({
      ...connectionOptions(home, settings),
      connectTimeout: CALL_MS,
      channelArgs,
    });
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
    await this.#client.activity
      .getHandle(id)
      .result()
      .catch(() => {});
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
