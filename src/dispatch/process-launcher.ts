import { spawn } from "node:child_process";
import { isApiError } from "../api/errors.js";
import { CrewError, messageOf } from "../system/errors.js";
import { findExecutable } from "../system/files.js";
import { identify } from "../system/process-table.js";
import type { Assignment } from "../worker/assignment.js";
import type { Crew } from "../worker/crew.js";
import { thisWorker } from "../worker/lease.js";
import { type Claim, claimHere, type Launcher, type LaunchResult } from "./launcher.js";
import { retryBriefly } from "./lost-claims.js";
import { nodeProblem } from "./own-node.js";
import { pinRelease } from "./release-pins.js";
import { type SpareWorker, startWorker, type WorkerProcess } from "./worker-process.js";

/** Runs each worker as a process in a session of its own, which outlives the tick or the daemon that started it. */
export function processLauncher(spare?: SpareWorker): Launcher {
  return { launch: (crew, claim) => launch(crew, claim, spare) };
}

async function launch(
  { api, home, settings, catalog }: Crew,
  claim: Claim,
  spare?: SpareWorker,
): Promise<LaunchResult> {
  // Known before the claim, so that it costs no task an attempt.
  const problem = nodeProblem();
  if (problem) throw new CrewError(problem);
  const claimed = await claimHere(api, claim);
  if (claimed.kind === "refused") return claimed;
  const { session } = claimed;

  let started: WorkerProcess | undefined;
  try {
    started = await (spare ? spare.take() : startWorker(home));
    // The worker gets its assignment only once the session is in its name.
    const { pid = 0 } = started.child;
    const worker = { ...thisWorker(), pid, start: identify(pid)?.start ?? "" };
    pinRelease(home, worker);
    keepAwake(pid);
    await retryBriefly(session.id, () => api.call("heartbeat", { session_id: session.id, worker }));
  } catch (error) {
    started?.child.stdin?.end();
    if (isApiError(error, "conflict")) return { kind: "refused", reason: error.message };
    // The next tick that reaches the board gives the session back.
    if (isApiError(error, "unavailable")) throw error;
    const failure_reason = `The worker could not be started: ${messageOf(error)}`;
    await api.call("finishsession", { session_id: session.id, status: "failed", failure_reason });
    throw error;
  }
  const { child, exited } = started;
  const assignment: Assignment = { home: home.root, session, settings, catalog };
  child.stdin?.write(`${JSON.stringify(assignment)}\n`);
  if (!spare) child.stdin?.end();
  return {
    kind: "started",
    session,
    ended() {
      child.ref();
      return exited;
    },
  };
}

/** Keeps a Mac from idle sleep until the worker exits. */
function keepAwake(pid: number): void {
  const caffeinate = process.platform === "darwin" && findExecutable("caffeinate");
  if (!caffeinate) return;
  spawn(caffeinate, ["-i", "-w", String(pid)], { detached: true, stdio: "ignore" })
    .on("error", () => {})
    .unref();
}
