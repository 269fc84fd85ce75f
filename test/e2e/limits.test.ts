// The limits in docs/limits.md that no other test reaches.
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { MAX_NOTES_CHARS } from "../../src/api/session.js";
import { openBoard } from "../../src/board/open.js";
import { quote } from "../../src/step-kit/prompt.js";
import { transcriptFile } from "../../src/task/transcript.js";
import { makeCrew } from "../support/crew.js";
import { scratch } from "../support/scratch.js";

const flood = (bytes) => `yes "A line of a build's log, as long as such lines are." | head -c ${bytes}; echo`;

it("lands a task whose agent and check each print 300 MB, and keeps a bounded part of it", async () => {
  // Only Linux tells a process's peak memory to another.
  const peak = (name) => `grep -s VmHWM /proc/$PPID/status > "$STAGE/${name}"`;
  const crew = await makeCrew({
    agent: {
      Triage: `${peak("before")}; echo Small.`,
      Write: `echo Text. > a.md; ${flood(300_000_000)}; pass`,
      Review: `${peak("after")}; pass`,
    },
    project: { checks: [flood(300_000_000)] },
  });
  const id = await crew.add("Chatty", { workflow: "docs" });
  await crew.drain();
  expect(await crew.status(id)).toBe("done");

  const [{ notes }] = await crew.sessions(id, "Write");
  expect(notes.length).toBeLessThanOrEqual(MAX_NOTES_CHARS);
  expect(notes).toMatch(/^\[… cut …\].*VERDICT: PASS$/s);
  expect(crew.prompt(id, "Review").length).toBeLessThan(40_000);
  const transcript = transcriptFile(crew.home, id);
  expect(statSync(transcript).size).toBeLessThan(12_000_000);
  expect(readFileSync(transcript, "utf8")).toContain("This session's transcript is full.");
  if (!existsSync("/proc/self/status")) return;
  const megabytes = (name) => Number(/\d+/.exec(readFileSync(join(crew.stage, name), "utf8"))[0]) / 1024;
  expect(megabytes("after") - megabytes("before")).toBeLessThan(75);
}, 600_000);

it("takes 1,000 dependencies and a chain of 1,500, and refuses one more, or a circle through all of it", async () => {
  const board = openBoard(join(scratch(), "board.db"));
  await board.call("createproject", { id: "shop", repo_path: "/shop" });
  const add = async (deps) =>
    (await board.call("createtask", { title: "A link", project: "shop", filed_by: "human", deps })).task;
  const chain = [];
  while (chain.length < 1500) chain.push((await add(chain.slice(-1))).id);

  expect(await add(chain.slice(0, 1000))).toMatchObject({ status: "blocked", deps: chain.slice(0, 1000) });
  await expect(add(chain.slice(0, 1001))).rejects.toThrow(/deps.*1000/);
  await expect(board.call("updatetask", { id: chain[0], deps: chain.slice(-1) })).rejects.toThrow("circular");
  await board.call("updatetask", { id: chain[0], state: "done" });
  const { ready_tasks } = await board.call("getdispatchstate", {});
  expect(ready_tasks.filter(({ blocked }) => !blocked).map(({ id }) => id)).toEqual([chain[1]]);
  await board.close();
});

it("quotes both ends of a long text in a prompt, inside a fence that it cannot close", () => {
  const quoted = quote(`Cause.\n${"````\n".repeat(100_000)}Result.`);
  expect(quoted.length).toBeLessThanOrEqual(24_012);
  expect(quoted).toMatch(/^`{5}\nCause\..*\[… cut …\].*Result\.\n`{5}$/s);
});
