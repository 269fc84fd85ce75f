import { join } from "node:path";
import { z } from "zod";
import { digest } from "../system/digest.js";
import { type Lock, tryLock } from "../system/lock.js";
import { replaceFile } from "../worktree/folder.js";
import { readIfThere } from "../worktree/owned.js";
import type { Repo } from "../worktree/repo.js";

const entrySchema = z.object({
  /** The number of the lock that the car's process holds. The operating system frees it if that process dies. */
  seat: z.int(),
  taskId: z.string(),
  /** What it was built on, and what the next car builds on. They are the same if it is not going to land. */
  load: z.object({ base: z.string(), head: z.string() }).nullable(),
});

type QueueEntry = z.output<typeof entrySchema>;

/** What lies ahead of a car. */
export type Ahead =
  | { kind: "nothing" }
  /** The target will stand at `commit` if every car ahead does as it now expects. */
  | { kind: "cars"; commit: string; last: string }
  /** Some car ahead has yet to be built, or there are too many. */
  | { kind: "unsettled"; last: string };

/** A task's place among those that are landing on one target. */
export interface QueuePosition {
  ahead(): Promise<Ahead>;
  /** Tells the cars behind what to build on. Null while that is not known. */
  carry(load: QueueEntry["load"]): Promise<void>;
  leave(): Promise<void>;
}

/** For a task that lands by itself. */
export const NO_TRAIN: QueuePosition = {
  ahead: async () => ({ kind: "nothing" }),
  carry: async () => {},
  leave: async () => {},
};

/** How often a car looks whether the one before it is still alive. */
const ROLL_CALL_MS = 250;

/**
 * Takes the last place in the target's train. The train's file only says what is worth checking: the target moves by
 * compare-and-swap from the commit that was checked, so a file that is lost or wrong costs time and nothing else.
 */
export async function enqueue(given: Repo, taskId: string): Promise<QueuePosition> {
  const repo = given.uncancellable();
  const name = `train-${digest((await repo.target()).ref).slice(0, 12)}`;
  const file = join(repo.crewDir, `${name}.json`);
  const takeSeat = (seat: number) => tryLock(join(repo.crewDir, "locks", `${name}-${seat}`));
  const edit = (by: Repo, change: (cars: QueueEntry[]) => QueueEntry[]) =>
    by.lock("train", async () => replaceFile(file, JSON.stringify(change(readEntries(file)))));
  const isVacant = (seat: number) => {
    const lock = takeSeat(seat);
    lock?.release();
    return lock !== null;
  };

  let seat = -1;
  let held: Lock | null = null;
  const others = (cars: QueueEntry[]) => cars.filter((car) => car.seat !== seat);
  const unseat = () => held?.release();
  try {
    await edit(given, (cars) => {
      while (!held) held = takeSeat(++seat);
      return [...others(cars).filter((car) => !isVacant(car.seat)), { seat, taskId, load: null }];
    });
  } catch (error) {
    unseat();
    throw error;
  }

  let called = performance.now();
  const carsAhead = () => {
    const cars = readEntries(file);
    return cars.slice(
      0,
      Math.max(
        0,
        cars.findIndex((car) => car.seat === seat),
      ),
    );
  };
  return {
    async ahead() {
      const before = carsAhead().at(-1);
      if (before && performance.now() - called > ROLL_CALL_MS) {
        called = performance.now();
        if (isVacant(before.seat)) await edit(given, (cars) => cars.filter((car) => !isVacant(car.seat)));
      }
      return outlook(carsAhead(), repo.project.train_depth);
    },
    carry: (load) => edit(given, (cars) => cars.map((car) => (car.seat === seat ? { ...car, load } : car))),
    async leave() {
      // If the file cannot be written, the vacant seat tells the others.
      await edit(repo, others).catch(() => {});
      unseat();
    },
  };
}

function outlook(cars: readonly QueueEntry[], depth: number): Ahead {
  const last = cars.at(-1);
  if (!last) return { kind: "nothing" };
  const coupled = cars.every(({ load }, at) => load && (at === 0 || load.base === cars[at - 1]?.load?.head));
  return last.load && coupled && cars.length < depth
    ? { kind: "cars", commit: last.load.head, last: last.taskId }
    : { kind: "unsettled", last: last.taskId };
}

function readEntries(file: string): QueueEntry[] {
  try {
    return z.array(entrySchema).parse(JSON.parse(readIfThere(file) ?? "[]"));
  } catch {
    return [];
  }
}
