import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { median, repeat, until, withRig } from "./rig.mjs";

/** One round of the default schedule. It holds a scheduled tick, and the collection that follows the last work. */
const IDLE_MS = 180_000;

const residentMb = (rig, pid) => (Number(rig.run("ps", "-o", "rss=", "-p", `${pid}`)) * 1024) / 1e6;

/** Linux counts a process's time in hundredths of a second. */
function cpuMs(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

export function idle() {
  return withRig({ files: 1000 }, async (rig) => {
    const { pid } = await rig.startDaemon();
    const hold = join(rig.marks, "hold.Review");
    // A worker goes on from task to task, up to this many, and its first is not its largest.
    const workers = await repeat(25, async () => {
      writeFileSync(hold, "");
      const id = await rig.add();
      await until(() => rig.mark(id, "Review.began"));
      const worker = residentMb(rig, (await rig.api.call("gettask", { id })).sessions.at(-1).worker.pid);
      rmSync(hold);
      await rig.drained();
      return worker;
    });
    const before = cpuMs(pid);
    await sleep(IDLE_MS);
    return [
      { measure: "idle daemon's CPU", value: ((cpuMs(pid) - before) / IDLE_MS) * 100, unit: "%", target: 0.5 },
      { measure: "idle daemon's memory", value: residentMb(rig, pid), unit: "MB", target: 100 },
      {
        measure: "a worker's memory in Review, the most in 25 tasks",
        value: Math.max(...workers),
        unit: "MB",
        target: 80,
      },
    ];
  });
}

/** Each task is one step that calls no agent: the daemon's part is the same, and 2,000 take minutes and not an hour. */
export function growth() {
  return withRig({ project: { simultaneity: 4 } }, async (rig) => {
    const workflow = { schemaVersion: 1, name: "brief", steps: [{ name: "Publish", kind: "publish" }] };
    writeFileSync(join(rig.home, "workflows", "brief.yaml"), JSON.stringify(workflow));
    const { pid } = await rig.startDaemon();
    // Both figures are taken at work. At rest V8 gives back some 20 MB, at a moment of its own choosing.
    const resident = await repeat(110, async () => {
      await repeat(20, () => rig.add({ workflow: "brief" }));
      await rig.drained(50);
      return residentMb(rig, pid);
    });
    const [before, after] = [resident.slice(5, 10), resident.slice(-5)].map(median);
    return [
      { measure: "the daemon's growth over 2,000 tasks", value: after - before, unit: "MB", target: 10 },
      { measure: "… its memory at work, after them", value: after, unit: "MB" },
    ];
  });
}
