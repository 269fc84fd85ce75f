import { expect, it, onTestFinished, vi } from "vitest";
import { withoutLostCommits } from "../../src/hosts/work-transfer.js";
import { createLogger } from "../../src/system/logger.js";
import { Masker } from "../../src/system/masking.js";
import { Lease } from "../../src/worker/lease.js";
import { startBoard } from "../board/fixture.js";
import { session } from "../support/planning.js";

it("forgets the commits that only a dead host had", () => {
  const delivery = (head) => ({
    branch: "task/1",
    head,
    base: "b",
    moved_at: 0,
    pull: null,
    heard: [],
    unanswered: null,
  });
  const sound = session("Integrate", "paused");
  sound.data = { carried: { by: sound.id, work: null }, delivery: delivery("ours"), conflict: "carried" };
  const dead = session("Integrate", "timed_out");
  dead.data = { carried: sound.data.carried, delivery: delivery("taken in"), conflict: "lost", intents: ["c"] };
  const [first, second] = withoutLostCommits([sound, dead]);
  expect(first).toBe(sound);
  expect(second.data).toEqual({ carried: sound.data.carried, delivery: delivery("ours"), intents: ["c"] });
});

/** A host's lease on a real board, reached through `route`. */
async function leaseThrough(route) {
  const board = await startBoard();
  const claimed = await board.claim(await board.add(), "Publish", {
    worker: { host: "a", run: "r", pid: 1, start: "1" },
  });
  const api = { call: (name, input) => route(() => board.call(name, input)) };
  const lease = new Lease(claimed, api, new Masker(), createLogger({}));
  onTestFinished(() => lease.release());
  return { board, claimed, lease };
}

it("asks again when the board's yes is old, as it is after a freeze", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  let frozen = false;
  const { board, claimed, lease } = await leaseThrough(async (send) => {
    const reply = await send();
    if (!frozen) {
      frozen = true;
      vi.setSystemTime(Date.now() + 60_000);
      await board.finish(claimed, "timed_out");
    }
    return reply;
  });
  await expect(lease.save({ deployment: "about to begin" })).rejects.toThrow("no longer running");
  expect(lease.lost).toBe(true);
});

it("gives a publish up when the host is cut off from the board", async () => {
  const { lease } = await leaseThrough(() => Promise.reject(new Error("No route to host")));
  const untilStopped = () => new Promise((resolve) => lease.signal.addEventListener("abort", resolve));
  await lease.abortIfCutOff(100, untilStopped);
  expect(lease.signal.reason.message).toContain("cut off");
});
