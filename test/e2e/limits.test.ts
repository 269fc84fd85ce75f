// The limits in docs/limits.md that no other test reaches.
import { join } from "node:path";
import { expect, it } from "vitest";
import { openBoard } from "../../src/board/open.js";
import { quote } from "../../src/step-kit/prompt.js";
import { scratch } from "../support/scratch.js";
import { surviveFlood } from "./flood.js";

it("lands a task whose agent and check each print 20 MB, and keeps a bounded part of it", async () => {
  await surviveFlood(20_000_000);
});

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
