import { runMaintenance } from "../../admin/maintenance.js";
import { handOverToRelease, untilDaemonEnds } from "../../admin/release/follow.js";
import { DEFAULT_QUEUE, queueName } from "../../api/host.js";
import { lockHome } from "../../app/home-lock.js";
import { loadSetup, reloadSetup } from "../../app/setup.js";
import { serveQueue } from "../../hosts/host.js";
import { connectionOptions, loadWorkerSdk } from "../../hosts/temporal/sdk.js";
import { CrewError } from "../../system/errors.js";
import { createLogger } from "../../system/logger.js";
import type { CommandContext } from "../context.js";

export interface WorkerFlags {
  slots?: number;
  queue?: string;
}

/** Checks the flags and settings without connecting to anything, and returns what the host would join with. */
export function checkWorker({ home, settings, remoteUrl }: CommandContext, flags: WorkerFlags) {
  const { slots = settings.maxWorkers, queue = DEFAULT_QUEUE } = flags;
  const temporal = settings.launcher;
  if (!queueName.safeParse(queue).success) {
    throw new CrewError("--queue takes up to 80 letters, digits, dots, dashes and underscores.");
  }
  if (temporal.kind !== "temporal") {
    const example = '"launcher": { "kind": "temporal", "address": "HOST:7233" }';
    throw new CrewError(`A host takes its runs from Temporal. Put this in ${home.settingsFile}: ${example}`);
  }
  if (remoteUrl === undefined) {
    const fix = "Set CREW_BOARD_URL and CREW_BOARD_TOKEN, in a home other than the board's.";
    throw new CrewError(`A host works on another machine's board, and this home names none. ${fix}`);
  }
  if (/^http:\/\/(?!(localhost|127(\.\d+){3}|\[::1\])(:|\/|$))/i.test(remoteUrl)) {
    throw new CrewError("The board's URL is plain http, so the token would cross the network in the clear. Use https.");
  }
  connectionOptions(home, temporal);
  loadWorkerSdk(home);
  return { temporal, slots, queue };
}

export async function worker(context: CommandContext, flags: WorkerFlags): Promise<void> {
  if (await handOverToRelease(context.home)) return;
  // Running workers would keep this process alive, so it exits explicitly. The delay lets an error be printed.
  await join(context, flags).finally(() => setTimeout(() => process.exit(), 250).unref());
}

async function join(context: CommandContext, flags: WorkerFlags): Promise<void> {
  const { home } = context;
  const joining = checkWorker(context, flags);
  const setup = loadSetup(home);
  const log = createLogger({ file: home.logFile, stderr: "info" });
  const api = await context.api();
  const stop = new AbortController();
  const ended = untilDaemonEnds(home).finally(() => stop.abort());
  const unlock = await lockHome(home, log);
  try {
    const reload = () => reloadSetup(home, setup);
    await serveQueue({ ...setup, home, api, log }, { ...joining, reload, runMaintenance, stop: stop.signal });
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  } finally {
    await unlock();
  }
  const end = await ended;
  // Temporal's runtime can be created only once in a process, so a new release needs a new process. A service restarts
  // it.
  if (end.kind === "release") throw new CrewError(`The release ${end.id} is now active. Start the host again.`);
  if (end.kind === "node") throw new CrewError(end.problem);
  log.info("Stopped. Workers go on with the tasks that they have.");
}
