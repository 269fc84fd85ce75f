import { spawnSync } from "node:child_process";
import { expect, it } from "vitest";
import { identify, isAlive, listProcesses, signalProcess } from "../../src/system/process-table.js";
import { makeCrew } from "../support/crew.js";

const docs = { workflow: "docs" };

/** A minimal Linux has no `ps`, and a Mac has no /proc. */
function commandLineOf(pid) {
  if (process.platform === "linux") return spawnSync("cat", [`/proc/${pid}/cmdline`]).stdout;
  return spawnSync("ps", ["-o", "args=", "-p", `${pid}`]).stdout;
}

function workersOf(daemon) {
  const isWorker = (pid) => commandLineOf(pid).includes("worker.js");
  return listProcesses().flatMap(({ pid, parent }) => (parent === daemon.child.pid && isWorker(pid) ? pid : []));
}

/** Runs a task to its end, and gives the pid of each session's worker. */
async function finish(crew, id) {
  await expect.poll(() => crew.status(id)).toBe("done");
  await crew.idle(id);
  return (await crew.sessions(id)).map(({ worker }) => worker.pid);
}

it("gives a task to the worker that it started ahead of need, or to a new one if that has died", async () => {
  const crew = await makeCrew();
  const daemon = await crew.daemon();
  await expect.poll(() => workersOf(daemon)).toHaveLength(1);
  const [ready] = workersOf(daemon);
  expect(await finish(crew, await crew.add("First", docs))).toEqual([ready, ready, ready, ready]);

  const killed = workersOf(daemon).flatMap((pid) => identify(pid) ?? []);
  for (const worker of killed) signalProcess(worker, "SIGKILL");
  await expect.poll(() => killed.filter(isAlive)).toEqual([]);
  expect(await finish(crew, await crew.add("Second", docs))).toHaveLength(4);
  await daemon.stop();
});

it("gives the next task to a worker that has finished one, and keeps a single one idle", async () => {
  const crew = await makeCrew({ agent: { Triage: 'echo "$CREW_TASK_ID in $TMPDIR"' } });
  const daemon = await crew.daemon();
  const first = await crew.add("First", docs);
  const [veteran] = await finish(crew, first);
  // The newcomer that was started meanwhile is the one to go.
  await expect.poll(() => workersOf(daemon)).toEqual([veteran]);
  const second = await crew.add("Second", docs);
  expect(await finish(crew, second)).toEqual([veteran, veteran, veteran, veteran]);
  const said = async (id) => (await crew.sessions(id))[0].notes.split(" in ");
  const [before, after] = [await said(first), await said(second)];
  expect(after[0]).toBe(second);
  expect(after[1]).not.toBe(before[1]);

  const workers = workersOf(daemon);
  await daemon.stop();
  await expect.poll(() => workers.filter((pid) => identify(pid))).toEqual([]);
});

it("does not keep a worker whose step failed, nor one whose daemon is gone", async () => {
  const crew = await makeCrew({ agent: { Triage: "[ $N = 1 ] && exit 1; hold triage; echo Small." } });
  const daemon = await crew.daemon();
  const id = await crew.add("Fails once", docs);
  await crew.held("triage");
  daemon.child.kill("SIGKILL");
  crew.release("triage");
  const [failed, next] = await finish(crew, id);
  expect(next).not.toBe(failed);
  await expect.poll(() => [failed, next].filter((pid) => identify(pid))).toEqual([]);
});
