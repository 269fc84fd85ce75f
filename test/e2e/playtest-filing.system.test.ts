import { expect, it } from "vitest";
import { makeCrew } from "../support/crew.js";
import { makeRepo } from "../support/scratch.js";

const journeys = "## Buy a hat\nPut one in the cart.\n\n## Return it\nFind the form.";
const playtests = async (crew) => (await crew.api.call("listtasks", { workflow: "playtest" })).tasks;

it("files one playtest when idle, even when ticks race, and moves the cursors once", async () => {
  const crew = await makeCrew({ config: { "playtest.shop.journeys": journeys, "playtest.shop.max_filings": 2 } });
  await crew.api.call("createproject", { id: "blog", repo_path: makeRepo() });
  await crew.api.call("updateconfig", { key: "playtest.blog.journeys", value: "## Read" });
  // No agent can run, so the playtest stays outstanding however late a tick comes.
  crew.configure({ providers: [{ ...crew.provider, command: "/no/such/agent" }] });
  await crew.api.call("updateproject", { id: "blog", quiesced: true });
  expect((await crew.tick(["--dry-run"])).playtest).toMatchObject({ kind: "filed", task_id: null });
  expect(await playtests(crew)).toEqual([]);

  await Promise.all(Array.from({ length: 4 }, () => crew.tick([])));
  const [filed, ...others] = await playtests(crew);
  expect(others).toEqual([]);
  expect(filed).toMatchObject({ project: "shop", filed_by: "hazel", priority: "low", state: "todo" });
  expect(filed.description).toMatch(/Buy a hat.*personas\/\S+\.md.*Max filings: 2.*Put one in the cart/s);
  expect((await crew.api.call("getconfig", {})).config).toMatchObject({
    "playtest.shop.journey_cursor": "1",
    "playtest.shop.persona_cursor": "0",
  });
});

it("lets real work win, takes armed projects in turn, and holds one back behind its parked playtest", async () => {
  const crew = await makeCrew({ config: { "playtest.shop.journeys": journeys } });
  await crew.api.call("createproject", { id: "blog", repo_path: makeRepo() });
  await crew.api.call("updateconfig", { key: "playtest.blog.journeys", value: "## Read" });
  const real = await crew.add("Real work");
  expect((await crew.tick(["--dry-run"])).playtest.kind).toBe("none");
  await crew.api.call("updatetask", { id: real, state: "done" });

  const converted = (await crew.tick([])).playtest.task_id;
  await crew.api.call("updatetask", { id: converted, state: "done", workflow: "chore" });

  const order = [];
  for (const state of ["done", "done", "parked", "done", "parked"]) {
    const { playtest } = await crew.tick([]);
    order.push(playtest.project);
    await crew.api.call("updatetask", { id: playtest.task_id, state });
  }
  expect(order).toEqual(["shop", "blog", "shop", "blog", "blog"]);
  expect((await crew.tick([])).playtest).toEqual({ kind: "none", reason: expect.stringContaining("parked playtest") });
});
