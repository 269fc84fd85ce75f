import { describe, expect, it, onTestFinished } from "vitest";
import { connectBoard } from "../../src/api/client.js";
import { askRemote, openHomeBoard } from "../../src/app/connect.js";
import { createEngine } from "../../src/index.js";
import { serveBoard } from "../../src/server/serve.js";
import { openHome } from "../../src/settings/home.js";
import { refused, startBoard } from "../board/fixture.js";
import { scratch } from "../support/scratch.js";

const COMMIT = "9be01c4a".repeat(5);

/** A home's board over HTTP. No agent runs: each test writes the sessions that it needs. */
async function startHome() {
  const home = openHome(scratch("home"));
  const board = await openHomeBoard(home);
  const server = await serveBoard({ board, port: 0 });
  const clients = [];
  const withToken = (token) => clients[clients.push(connectBoard({ url: server.url, token })) - 1];
  onTestFinished(async () => {
    for (const open of [...clients, server, board]) await open.close();
  });
  const { call } = withToken(home.operatorToken());
  await call("createproject", { id: "shop", repo_path: "/code/shop", simultaneity: 10 });

  const get = (task_id) => call("gettask", { task_id });
  async function add(more) {
    const input = { title: "Fix the footer", project: "shop", workflow: "chore", filed_by: "human", ...more };
    return (await call("createtask", input)).task.id;
  }
  async function claim(task_id, step, more) {
    const after = (await get(task_id)).sessions.at(-1)?.id ?? null;
    return (await call("claimtask", { task_id, step, identity: "wren", after, ...more })).session.id;
  }
  const attempt = async (task_id, step, more) =>
    call("finishsession", { session_id: await claim(task_id, step), status: "completed", ...more });
  const land = (task_id) => attempt(task_id, "Integrate", { data: { landed: { commit: COMMIT, changed: true } } });
  const close = (task_id) => call("updatetask", { task_id, state: "done" });
  const holder = async (scope) => withToken((await call("createtoken", { name: scope, scope })).secret);
  return { call, get, add, claim, attempt, land, close, holder };
}

describe("retrytask", () => {
  it("queues a parked task with advice, cuts a backoff short, and withdraws a request", async () => {
    const { call, get, add, attempt } = await startHome();
    const [parked, failed, asking] = [await add({ state: "parked" }), await add(), await add()];
    await attempt(failed, "Build", { status: "failed" });
    await attempt(asking, "Map", { status: "paused", pending: { kind: "question", message: "Which footer?" } });

    expect(await call("retrytask", { id: parked, advice: "Unsaid", dry_run: true })).toMatchObject({
      queued: true,
      task: { state: "parked" },
    });
    expect(await call("retrytask", { id: parked, advice: " Use the side door " })).toMatchObject({
      queued: true,
      step: null,
      task: { state: "todo" },
    });
    const notes = (await get(parked)).events.filter(({ type }) => type === "note");
    expect(notes.map(({ message }) => message)).toEqual(["advice: Use the side door"]);
    expect(await call("retrytask", { id: parked })).toMatchObject({ queued: false });
    expect(await call("retrytask", { id: failed })).toMatchObject({ step: "Build", task: { recover_to: "Build" } });
    expect(await call("retrytask", { id: asking })).toMatchObject({ withdrawn: true, task: { pending: null } });
  });

  it("refuses a done or running task, an unknown step, and a step that skips the landing", async () => {
    const { call, get, add, claim, attempt, land } = await startHome();
    const [done, running, built] = [await add({ state: "done" }), await add(), await add()];
    await claim(running, "Build");
    await attempt(built, "Build");
    const before = await get(built);

    await refused(call("retrytask", { id: done }), "conflict", "is done");
    await refused(call("retrytask", { id: running }), "conflict", "is running Build");
    await refused(call("retrytask", { id: built, at: "Biuld", advice: "No" }), "invalid", "Its steps are: Triage");
    await refused(call("retrytask", { id: built, at: "Publish", advice: "No" }), "conflict", "has not landed");
    expect(await get(built)).toEqual(before);

    await land(built);
    expect(await call("retrytask", { id: built, at: "publish" })).toMatchObject({ queued: true, step: "Publish" });
    expect(await call("retrytask", { id: running, advice: "Mind the gap" })).toMatchObject({
      queued: false,
      task: { status: "running" },
    });
  });

  it("knows the workflows that a program adds", async () => {
    const steps = [{ name: "One", kind: "own" }];
    const { api, close } = await createEngine({
      home: scratch(),
      settings: {},
      stepKinds: { own: { perform: async () => ({ kind: "completed", notes: "" }) } },
      workflows: [{ schemaVersion: 1, name: "own", steps }],
    });
    onTestFinished(close);
    await api.call("createproject", { id: "shop", repo_path: "/code/shop" });
    const { task } = await api.call("createtask", { title: "Go", project: "shop", workflow: "own", filed_by: "test" });
    expect((await api.call("retrytask", { id: task.id, at: "one" })).step).toBe("One");
  });

  it("is performed on the caller's machine when the board lacks it", async () => {
    const { api, add } = await startBoard("over HTTP");
    const { id: task_id } = await add({ state: "parked", workflow: "chore" });
    const retry = (at) => askRemote(openHome(scratch("home")), api, "retrytask", { task_id, at });
    await refused(api.call("retrytask", { task_id }), "not_found");
    await refused(retry("Biuld"), "invalid", "no step called");
    expect((await retry("Build")).task).toMatchObject({ state: "todo", recover_to: "Build" });
  });
});

it("reverttask files one revert of what has landed, and then only a revert of that", async () => {
  const { call, add, land, close } = await startHome();
  const id = await add();
  await refused(call("reverttask", { id }), "conflict", "has landed nothing");
  await land(id);
  const { task, ...rest } = await call("reverttask", { id, message: "It broke the cart." });
  expect(rest).toEqual({ commits: [COMMIT], still_open: true });
  expect(task).toMatchObject({ workflow: "revert", reverts: id, priority: "high", filed_by: "human" });
  expect(task.description).toMatch(/landed: 9be01c4a\.\n\nIt broke the cart\.$/);

  await refused(call("reverttask", { id }), "conflict", "already being reverted");
  await land(task.id);
  await close(task.id);
  await refused(call("reverttask", { id }), "conflict", "already reverted");
  expect(await call("reverttask", { id: task.id })).toMatchObject({ still_open: false, task: { reverts: task.id } });
});

it("takeovertask parks a running task, and refuses one that has no worktree to work in", async () => {
  const { call, get, add, claim, land } = await startHome();
  const [running, landed, cancelled, elsewhere] = [await add(), await add(), await add(), await add()];
  await claim(running, "Build");
  await land(landed);
  await call("canceltask", { id: cancelled });
  await claim(elsewhere, "Build", { worker: { host: "mac", run: "run-1", pid: 1, start: "1" } });

  await refused(call("takeovertask", { id: await add({ state: "done" }) }), "conflict", "is done");
  await refused(call("takeovertask", { id: landed }), "conflict", "has landed");
  await refused(call("takeovertask", { id: cancelled }), "conflict", "is cancelled");
  await refused(call("takeovertask", { id: elsewhere }), "conflict", "joined hosts");
  expect(await call("takeovertask", { id: running })).toMatchObject({ settled_sessions: 1, task: { state: "parked" } });
  expect((await get(running)).events.at(-1).type).toBe("takeover");
});

it("gives a token nothing through these actions that it lacks without them", async () => {
  const { get, add, holder } = await startHome();
  const [parked, queued] = [await add({ state: "parked" }), await add()];
  const [worker, metrics] = [await holder("worker"), await holder("metrics")];
  await refused(worker.call("retrytask", { id: parked }), "forbidden");
  await refused(worker.call("retrytask", { id: queued, at: "Review" }), "forbidden");
  for (const name of ["retrytask", "reverttask", "takeovertask"]) {
    await refused(metrics.call(name, { id: queued }), "forbidden");
  }
  expect([(await get(parked)).task.state, (await get(queued)).task]).toMatchObject([
    "parked",
    { state: "todo", recover_to: null },
  ]);
});
