import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { here, median, repeat, timed, until, withRig } from "./rig.mjs";

/** Lets the last task's clean-up end, so that each run starts from an idle daemon. */
const SETTLE_MS = 1500;

/** From filing to the first agent, and from one agent to the next. */
export function latency() {
  return withRig({ files: 1000 }, async (rig) => {
    await rig.startDaemon();
    const runs = await repeat(9, async () => {
      await sleep(SETTLE_MS);
      const bare = await timed(() => {
        rig.run(process.execPath, "-e", "");
        rig.run("git", "worktree", "add", "-q", "--detach", "../bare");
      });
      rig.run("git", "worktree", "remove", "../bare");
      const filed = Date.now();
      const id = await rig.add();
      await rig.drained(200);
      const gap = (from, to) => rig.mark(id, `${to}.began`) - rig.mark(id, `${from}.ended`);
      const start = rig.mark(id, "Triage.began") - filed;
      return {
        start,
        bare,
        ratio: start / bare,
        read: Math.max(gap("Triage", "Map"), gap("Map", "Build")),
        write: gap("Build", "Review"),
      };
    });
    const of = (name) => median(runs.map((run) => run[name]));
    return [
      { measure: "filed → agent running", value: of("start"), unit: "ms", target: 500 },
      {
        measure: "… against Node's start and `git worktree add`",
        value: of("ratio"),
        unit: "×",
        target: 3,
        baseline: of("bare"),
      },
      { measure: "agent → next agent, after a read-only step", value: of("read"), unit: "ms", target: 100 },
      { measure: "agent → next agent, after a writing step", value: of("write"), unit: "ms", target: 400 },
    ];
  });
}

/** Eight tasks leave Review together. Each has passed the check on its own branch already. */
export async function train() {
  const runs = await repeat(3, () =>
    withRig({ files: 1000, project: { simultaneity: 8, checks: ["sleep 5"] } }, async (rig) => {
      const hold = join(rig.marks, "hold.Review");
      writeFileSync(hold, "");
      const ids = await repeat(8, () => rig.add());
      await rig.startDaemon();
      await until(() => ids.every((id) => rig.mark(id, "Review.began")), 200);
      const check = await timed(() => rig.run("sleep", "5"));
      rmSync(hold);
      const all = await timed(() => until(() => rig.run("git", "rev-list", "--count", "main") === "9\n", 100));
      await rig.drained();
      return { check, ratio: all / check };
    }),
  );
  const [value, baseline] = ["ratio", "check"].map((name) => median(runs.map((run) => run[name])));
  return [{ measure: "eight tasks landed, against one 5 s check", value, unit: "×", target: 3, baseline }];
}

export function status() {
  return withRig({}, async (rig) => {
    await repeat(5, () => rig.add());
    await rig.startDaemon();
    await rig.drained();
    await sleep(SETTLE_MS);
    async function row(measure, target) {
      const runs = await repeat(21, async () => [
        await timed(() => rig.run(process.execPath, "-e", "")),
        await timed(() => rig.run(process.execPath, here("../../dist/crew.js"), "status")),
      ]);
      const [value, baseline] = [runs.map(([bare, crew]) => crew / bare), runs.map(([bare]) => bare)].map(median);
      return { measure, value, unit: "×", target, baseline };
    }
    const asked = await row("`crew status`, against Node's start", 3);
    await rig.stopDaemon();
    return [asked, await row("… with no daemon to ask")];
  });
}
