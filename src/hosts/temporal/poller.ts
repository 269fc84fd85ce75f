import type * as ActivitySdk from "@temporalio/activity";
import type { Home } from "../../settings/home.js";
import type { TemporalSettings } from "../../settings/hosts.js";
import { messageOf } from "../../system/errors.js";
import type { Logger } from "../../system/logger.js";
import { ACTIVITY, connectionOptions, loadWorkerSdk, type Run, runSchema, temporalError } from "./sdk.js";

const HEARTBEAT_MS = 1000;

interface PollerOptions {
  home: Home;
  settings: TemporalSettings;
  log: Logger;
  identity: string;
  queues: readonly string[];
  slots: number;
  /** What it returns is the activity's result, for whoever looks in Temporal's own tools. */
  perform(run: Run, cancelled: AbortSignal): Promise<string>;
}

interface Poller {
  /** Rejects if Temporal's worker fails for good. */
  running: Promise<unknown>;
  /** Resolves once every `perform` has returned. */
  stop(): Promise<void>;
}

/** Takes runs from Temporal's queues, at most `slots` at a time from each. */
export async function startPoller(options: PollerOptions): Promise<Poller> {
  const { home, settings, log, identity, queues, slots, perform } = options;
  const sdk = loadWorkerSdk(home);
  const logger = new sdk.DefaultLogger("WARN", ({ message }) => log.debug(`Temporal: ${message}`));
  const logging = { filter: sdk.makeTelemetryFilterString({ core: "WARN" }), forward: {} };
  sdk.Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
  const connection = await sdk.NativeConnection.connect(connectionOptions(home, settings));

  async function runActivity(context: ActivitySdk.Context, input: unknown): Promise<string> {
    // Only a request to cancel stops the run. If Temporal has timed it out or forgotten it, the board decides when it
    // ends.
    const cancelled = new AbortController();
    const beats = setInterval(() => {
      if (context.cancellationDetails?.cancelRequested) cancelled.abort();
      context.heartbeat();
    }, HEARTBEAT_MS);
    try {
      return await perform(runSchema.parse(input), cancelled.signal);
    } catch (error) {
      log.error(messageOf(error));
      throw error;
    } finally {
      clearInterval(beats);
    }
  }

  const workers = await Promise.all(
    queues.map((taskQueue) =>
      sdk.Worker.create({
        ...{ connection, identity, taskQueue, namespace: settings.namespace },
        activities: { [ACTIVITY]: runActivity },
        // The interceptor is how this gets the context without a third package to load.
        interceptors: {
          activity: [
            (context) => ({
              inbound: { execute: (input, next) => next({ ...input, args: [context, ...input.args] }) },
            }),
          ],
        },
        maxConcurrentActivityTaskExecutions: slots,
        // A frozen host is handed a run for each poll that it has open, and holds it until the heartbeat is missed.
        maxConcurrentActivityTaskPolls: 1,
        maxHeartbeatThrottleInterval: 2 * HEARTBEAT_MS,
      }),
    ),
  ).catch(async (error: unknown) => {
    await connection.close();
    throw temporalError(settings, error);
  });
  const runs = workers.map((worker) => worker.run());
  return {
    running: Promise.all(runs),
    async stop() {
      for (const worker of workers) if (worker.getState() === "RUNNING") worker.shutdown();
      await Promise.allSettled(runs);
      await connection.close();
    },
  };
}
