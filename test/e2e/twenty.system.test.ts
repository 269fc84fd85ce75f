import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { makeCrew } from "../support/crew.js";
import { git, writeFiles } from "../support/scratch.js";

it("lands twenty tasks at once, each with its own ports and temp folder, through commits that all passed", async () => {
  const Build = 'echo "$PORT $CREW_PORT_RANGE $TMPDIR" > "$CREW_TASK_ID.txt"; hold start; pass';
  const crew = await makeCrew({
    processes: true,
    project: { simultaneity: 20 },
    settings: { maxWorkers: 20 },
    agent: { Build },
  });
  const passed = join(crew.stage, "passed");
  await crew.api.call("updateproject", {
    id: "shop",
    checks: [`git diff --quiet HEAD && git rev-parse HEAD^{tree} >> ${passed}`],
  });
  writeFiles(crew.home.root, {
    "workflows/bare.yaml": `{ schemaVersion: 1, name: bare, reworkTarget: Build,
      steps: [{ name: Build, kind: build }, { name: Integrate, kind: integrate }] }`,
  });
  const ids = [];
  for (let n = 0; n < 20; n++) ids.push(await crew.add(`Task ${n}`, { workflow: "bare" }));
  const ticking = crew.tick();
  await expect.poll(() => ids.every((id) => crew.calls(id, "Build") === 1)).toBe(true);
  crew.release("start");
  await ticking;

  for (const id of ids) expect(await crew.trail(id)).toEqual(["Build completed", "Integrate completed"]);
  const trees = git(crew.repo, "log", "--format=%T", "main").split("\n").slice(0, -1);
  expect(trees).toHaveLength(20);
  expect(readFileSync(passed, "utf8").split("\n")).toEqual(expect.arrayContaining(trees));
  const seen = ids.map((id) => git(crew.repo, "show", `main:${id}.txt`).split(" "));
  for (const [port, range] of seen) expect(range).toBe(`${port}-${Number(port) + 9}`);
  expect(new Set(seen.flat()).size).toBe(60);
});
