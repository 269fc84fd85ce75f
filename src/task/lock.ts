import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { z } from "zod";
import type { Home } from "../settings/home.js";
import { wakingDeadline } from "../system/clock.js";
import { acquireLock, type Lock, tryLock } from "../system/lock.js";
import { type ProcessIdentity, signalProcess, thisProcess } from "../system/process-table.js";

/** A worker that has lost its session stops within seconds. One that takes this long is stuck. */
const STUCK_MS = 60_000;

const holderSchema = z.object({ pid: z.int(), start: z.string() });

/** Takes the task's lock, or returns null if it is held. */
export function tryTaskLock(home: Home, taskId: string): Lock | null {
  return tryLock(home.taskLock(taskId));
}

/** Runs `work` under the task's lock. If the lock is held, it runs nothing and returns undefined. */
export async function ifTaskIsFree<T>(home: Home, taskId: string, work: () => Promise<T>): Promise<T | undefined> {
  const lock = tryTaskLock(home, taskId);
  if (!lock) return undefined;
  try {
    return await work();
  } finally {
    lock.release();
  }
}

export function isTaskLocked(home: Home, taskId: string): boolean {
  const lock = tryTaskLock(home, taskId);
  lock?.release();
  return lock === null;
}

/** Waits for the task's lock. The caller knows that no other worker has a running session, so a stuck one is ended. */
export async function takeTaskLock(home: Home, taskId: string, signal?: AbortSignal): Promise<Lock> {
  const path = home.taskLock(taskId);
  const deadline = wakingDeadline(STUCK_MS, () => {
    const holder = taskLockHolder(home, taskId);
    if (holder && holder.pid !== process.pid) signalProcess(holder, "SIGKILL");
  });
  try {
    const lock = await acquireLock(path, signal);
    writeFileSync(`${path}.worker`, JSON.stringify(thisProcess()));
    return {
      release() {
        rmSync(`${path}.worker`, { force: true });
        lock.release();
      },
    };
  } finally {
    deadline.cancel();
  }
}

/** The worker that took the task's lock last. A sweep or a person's command is not on record, and ends by itself. */
export function taskLockHolder(home: Home, taskId: string): ProcessIdentity | undefined {
  try {
    return holderSchema.parse(JSON.parse(readFileSync(`${home.taskLock(taskId)}.worker`, "utf8")));
  } catch {
    return undefined;
  }
}
