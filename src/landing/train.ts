// The merge train lets several landings run their checks at once. Each builds on the commit that the one before it
// expects to land. The queue is a file in the git dir, and each entry's process holds a numbered lock.
import { join } from "node:path";
import { z } from "zod";
import { digest } from "../system/digest.js";
import { readIfThere, writeFileAtomic } from "../system/files.js";
import { type Lock, tryLock } from "../system/lock.js";
import type { Repo } from "../worktree/repo.js";

const entrySchema = z.object({
  /** The number of the lock that the entry's process holds. The operating system frees it if that process dies. */
  seat: z.int(),
  taskId: z.string(),
  /** What it was built on, and what the next entry builds on. They are the same if it is not going to land. */
  load: z.object({ base: z.string(), head: z.string() }).nullable(),
});
type QueueEntry = z.output<typeof entrySchema>;

/** What is ahead of a task in the queue. `last` is the task just before it. */
export type Ahead =
  | { kind: "nothing" }
  /** The target will stand at `commit` if every task ahead does as it now expects. */
  | { kind: "expected"; commit: string; last: string }
  /** Some task ahead has not built its commit yet, or there are more of them than `train_depth`. */
  | { kind: "unsettled"; last: string };

/** A task's place among those that are landing on one target. */
export interface QueuePosition {
  ahead(): Promise<Ahead>;
  /** Tells the tasks behind what to build on. Null while that is not known. */
  announce(expected: QueueEntry["load"]): Promise<void>;
  leave(): Promise<void>;
}

/** For a task that lands by itself. */
export const NO_TRAIN: QueuePosition = {
  ahead: async () => ({ kind: "nothing" }),
  announce: async () => {},
  leave: async () => {},
};

/** How often a task looks whether the process before it is still alive. */
const LIVENESS_CHECK_MS = 250;

/**
 * Takes the last place in the target's train. The train's file only says what is worth checking: the target moves by
 * compare-and-swap from the commit that was checked, so a file that is lost or wrong costs time and nothing else.
 */
export async function enqueue(given: Repo, taskId: string): Promise<QueuePosition> {
  const repo = given.uncancellable();
  const name = `train-${digest((await repo.target()).ref).slice(0, 12)}`;
  const file = join(repo.crewDir, `${name}.json`);
  const lockSlot = (slot: number) => tryLock(join(repo.crewDir, "locks", `${name}-${slot}`));
  const edit = (by: Repo, change: (entries: QueueEntry[]) => QueueEntry[]) =>
    by.lock("train", async () =>
      writeFileAtomic(file, JSON.stringify(change(readEntries(file))), 0o666, { flush: false }),
    );
  const isAlive = ({ seat }: QueueEntry) => {
    const lock = lockSlot(seat);
    lock?.release();
    return lock === null;
  };

  let slot = -1;
  let held: Lock | null = null;
  const isOwn = ({ seat }: QueueEntry) => seat === slot;
  const others = (entries: QueueEntry[]) => entries.filter((entry) => !isOwn(entry));
  const unlock = () => held?.release();
  try {
    await edit(given, (entries) => {
      while (!held) held = lockSlot(++slot);
      return [...others(entries).filter(isAlive), { seat: slot, taskId, load: null }];
    });
  } catch (error) {
    unlock();
    throw error;
  }

  let checkedAt = performance.now();
  const entriesAhead = () => {
    const entries = readEntries(file);
    return entries.slice(0, Math.max(0, entries.findIndex(isOwn)));
  };
  return {
    async ahead() {
      const before = entriesAhead().at(-1);
      if (before && performance.now() - checkedAt > LIVENESS_CHECK_MS) {
        checkedAt = performance.now();
        if (!isAlive(before)) await edit(given, (entries) => entries.filter(isAlive));
      }
      return summarise(entriesAhead(), repo.project.train_depth);
    },
    announce: (load) => edit(given, (entries) => entries.map((entry) => (isOwn(entry) ? { ...entry, load } : entry))),
    async leave() {
      // If the file cannot be written, the others see that the lock is free.
      await edit(repo, others).catch(() => {});
      unlock();
    },
  };
}

function summarise(ahead: readonly QueueEntry[], depth: number): Ahead {
  const last = ahead.at(-1);
  if (!last) return { kind: "nothing" };
  const chained = ahead.every(({ load }, at) => load && (at === 0 || load.base === ahead[at - 1]?.load?.head));
  return last.load && chained && ahead.length < depth
    ? { kind: "expected", commit: last.load.head, last: last.taskId }
    : { kind: "unsettled", last: last.taskId };
}

function readEntries(file: string): QueueEntry[] {
  try {
    return z.array(entrySchema).parse(JSON.parse(readIfThere(file) ?? "[]"));
  } catch {
    return [];
  }
}
