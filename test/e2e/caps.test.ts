import { expect, it } from "vitest";
import { makeCrew } from "../support/crew.js";
import { git } from "../support/scratch.js";

const docs = { workflow: "docs" };

it("reworks a rejected change with the findings, and lands it", async () => {
  const crew = await makeCrew({
    agent: { Review: 'if [ $N = 1 ]; then echo "Line 3 is wrong."; fail; else pass; fi' },
  });
  const id = await crew.add("Explain", docs);
  await crew.tick();
  expect((await crew.trail(id)).slice(2)).toEqual([
    "Review rejected",
    "Write completed",
    "Review completed",
    "Integrate completed",
  ]);
  expect(crew.prompt(id, "Write", 2)).toMatch(/Review sent the work back.*Line 3 is wrong/s);
  expect(git(crew.repo, "show", `main:${id}.md`)).toBe("Explain 2");
});

it("holds the rejection budget across workers, and restarts it when the task is queued again", async () => {
  const crew = await makeCrew({
    processes: true,
    agent: { Review: "fail", Write: "[ $N = 2 ] && exit 1; echo $N > a.md; pass" },
  });
  const id = await crew.add("Never good enough", docs);
  await crew.drain();
  expect(await crew.task(id)).toMatchObject({
    state: "parked",
    park_reason: expect.stringMatching(/^Review .* 2 rejections/),
  });
  expect(new Set((await crew.sessions(id, "Review")).map(({ worker }) => worker.pid)).size).toBe(2);
  expect(git(crew.repo, "rev-list", "--count", "main")).toBe("1");

  await crew.api.call("logevent", { id, type: "note", message: "advice: Keep it short." });
  await crew.api.call("updatetask", { id, state: "todo" });
  await crew.tick();
  expect([await crew.status(id), crew.calls(id, "Review")]).toEqual(["parked", 4]);
  expect(crew.prompt(id, "Write", 4)).toContain("Keep it short.");
});

it("backs off after a failure, and parks at the cap with one note", async () => {
  const crew = await makeCrew({ agent: { Triage: "echo boom >&2; exit 3" }, config: { retryBackoffSeconds: 600 } });
  const id = await crew.add("Doomed");
  await crew.tick();
  expect((await crew.tick()).decisions).toMatchObject([{ action: "wait", code: "backoff" }]);
  await crew.api.call("updateconfig", { key: "retryBackoffSeconds", value: "0" });
  await crew.drain();
  const { task, events } = await crew.get(id);
  expect(await crew.trail(id)).toEqual(Array(3).fill("Triage failed"));
  expect(task.state).toBe("parked");
  expect(events.filter(({ type }) => type === "note")).toMatchObject([
    { message: expect.stringMatching(/^Triage failed 3 times.*boom/s) },
  ]);
  expect(crew.prompt(id, "Triage", 2)).toMatch(/last attempt.*boom/s);
});

it("stops a loop across steps at the session cap", async () => {
  const crew = await makeCrew({
    agent: { Review: "fail" },
    config: { maxConsecutiveRejections: 0, maxSessionsPerTask: 6 },
  });
  const id = await crew.add("Round and round", docs);
  await crew.tick();
  expect(await crew.sessions(id)).toHaveLength(6);
  expect((await crew.task(id)).park_reason).toMatch(/before Review after 6 sessions/);
});

it("hands a red check back as a correction, and fails the step when they run out", async () => {
  const crew = await makeCrew({
    project: { checks: ["! grep -rn BROKEN --include='*.md' ."] },
    agent: { Write: 'if [ "$TITLE $N" = "mends 2" ]; then echo fine; else echo BROKEN $N; fi > "$TITLE.md"; pass' },
  });
  const [mends, never] = [await crew.add("mends", docs), await crew.add("never", docs)];
  await crew.tick();
  expect([await crew.status(mends), (await crew.sessions(mends, "Write")).length]).toEqual(["done", 1]);
  expect(crew.prompt(mends, "Write", 2)).toContain("mends.md:1:BROKEN 1");
  expect(await crew.sessions(never, "Write")).toMatchObject([
    { status: "failed", failure_reason: expect.stringContaining("After 3 attempts") },
  ]);
  expect(git(crew.repo, "ls-tree", "--name-only", "main")).toBe("README.md\nmends.md");
});

it("keeps a done task's history and hears advice when it is sent back to a step, and refuses its takeover once landed", async () => {
  const crew = await makeCrew({ project: { deploy_type: "artifact" } });
  const id = await crew.add("Landed");
  await crew.tick();
  expect(await crew.run("takeover", id)).toMatchObject({ code: 1, stderr: expect.stringContaining("has landed") });

  await crew.api.call("updateproject", { id: "shop", deploy_type: "none" });
  await crew.api.call("updatetask", { id, state: "done" });
  await crew.run("retry", id, "--at", "Build", "-m", "Mind the gap.");
  await crew.tick();
  expect(crew.prompt(id, "Build", 2)).toMatch(/Add one file.*Mind the gap/s);
  expect([await crew.status(id), crew.calls(id, "Triage")]).toEqual(["done", 1]);
});
