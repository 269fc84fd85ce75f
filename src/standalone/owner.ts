import { hostname } from "node:os";
import { isEvent } from "../api/events.js";
import { type SessionWorker, workerSchema } from "../api/session.js";
import type { TaskState } from "../app/engine.js";
import type { Home } from "../settings/home.js";
import { CrewError } from "../system/errors.js";
import { type Lock, tryLock } from "../system/lock.js";
import { isAlive } from "../system/process-table.js";
import { LIFE_EVENTS } from "./ledger.js";

/** Longer than any gap between a healthy owner's heartbeats. */
const SILENCE_MS = 120_000;

/** The system frees this lock when its holder dies, and never before. */
export function lockRun(home: Home, runId: string): Lock {
  const lock = tryLock(home.path("run", "owner"));
  if (lock) return lock;
  throw new CrewError(`Another process is working on the run ${runId}. Wait for it, or stop it.`);
}

/** The process that took the run up and has not recorded its end. */
export function recordedOwner({ events }: TaskState): SessionWorker | undefined {
  const last = events.findLast(({ type }) => LIFE_EVENTS.includes(type));
  if (!last || !(isEvent(last, "runStarted") || isEvent(last, "runResumed"))) return undefined;
  return workerSchema.parse(JSON.parse(last.message));
}

/** An owner on another host cannot be seen to be gone. */
export function isGone(owner: SessionWorker): boolean {
  return owner.host === hostname() && !isAlive(owner);
}

/**
 * The run's lock misses an owner on another host, and one whose lock file was deleted, so the recorded owner is checked
 * too. `vouched` means that a person has said that it is dead.
 */
export function refuseLiveOwner(board: TaskState, runId: string, vouched: boolean): void {
  const owner = recordedOwner(board);
  if (!owner || isGone(owner)) return;
  const holder = `The run ${runId} belongs to process ${owner.pid} on ${owner.host}`;
  if (owner.host === hostname()) {
    if (owner.pid === process.pid) return;
    throw new CrewError(`${holder}. Wait for it, or stop it.`);
  }
  const heard = board.sessions.at(-1)?.heartbeat_at ?? board.task.updated_at;
  if (vouched && Date.now() - Date.parse(heard) > SILENCE_MS) return;
  throw new CrewError(`${holder}. If you know that it is dead, wait two minutes and resume with --recover STEP.`);
}
