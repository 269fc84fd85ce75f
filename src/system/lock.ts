import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { backoff, sleep } from "./clock.js";
import { Database, isBusy } from "./sqlite.js";

export interface Lock {
  release(): void;
}

/** Keeps each held connection reachable: one that was garbage collected would drop its lock. */
const held = new Set<Database>();

/**
 * Takes a lock that the operating system frees when its holder dies, or returns null if it is held.
 * The lock is an open write transaction on an empty SQLite file. Unlike a lock folder it never goes
 * stale, so it is never stolen from a slow holder and never has two winners.
 */
export function tryLock(path: string): Lock | null {
  mkdirSync(dirname(path), { recursive: true });
  const file = new Database(path, { timeout: 0 });
  try {
    file.exec("PRAGMA journal_mode = MEMORY");
    file.exec("BEGIN IMMEDIATE");
  } catch (error) {
    file.close();
    if (isBusy(error)) return null;
    throw error;
  }
  held.add(file);
  return {
    release() {
      held.delete(file);
      file.close();
    },
  };
}

/** Waits for the lock until `signal` fires. */
export async function acquireLock(path: string, signal?: AbortSignal): Promise<Lock> {
  for (let pauses = 0; ; pauses++) {
    signal?.throwIfAborted();
    const lock = tryLock(path);
    if (lock) return lock;
    await sleep(backoff(pauses, 5, 100), signal);
  }
}

export async function withLock<T>(path: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const lock = await acquireLock(path, signal);
  try {
    return await work();
  } finally {
    lock.release();
  }
}
