import { fork } from "node:child_process";
import { rmSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { build } from "rolldown";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { scratch } from "../support/scratch.js";
import { refused, startBoard } from "./fixture.js";

let writers = [];

const reply = (writer) =>
  new Promise((done, fail) => {
    writer.once("exit", fail).once("message", (message) => {
      writer.off("exit", fail);
      done(message);
    });
  });
const ask = (writer, file, calls) => {
  writer.send({ file, calls });
  return reply(writer);
};
const race = (file, calls) => Promise.all(writers.map((writer) => ask(writer, file, calls)));
const winners = (outcomes) => outcomes.flat().filter((outcome) => outcome !== "conflict");

beforeAll(async () => {
  const file = join(scratch(), "writer.mjs");
  symlinkSync(resolve("node_modules"), join(file, "../node_modules"));
  await build({ input: "test/board/writer.ts", platform: "node", output: { file } });
  writers = Array.from({ length: 4 }, () => fork(file, { execArgv: [] }));
  await Promise.all(writers.map(reply));
});
afterAll(() => {
  for (const writer of writers) writer.kill();
});

it("lets several processes create one board at once", async () => {
  for (let round = 0; round < 10; round++) {
    const outcomes = await race(join(scratch(), "board.db"), [["createproject", { id: "shop", repo_path: "/shop" }]]);
    expect(winners(outcomes)).toEqual(["ok"]);
  }
});

it("gives each claim to one process, and fills no more slots than there are", async () => {
  const { file, add, call } = await startBoard();
  await call("updateproject", { id: "shop", simultaneity: 20 });
  const claims = [];
  while (claims.length < 25) {
    claims.push(["claimtask", { task_id: (await add()).id, step: "Build", identity: "wren", after: null }]);
  }
  expect(winners(await race(file, claims))).toEqual(Array(20).fill("ok"));
  const { sessions } = await call("getstate");
  expect(sessions).toHaveLength(20);
  expect(new Set(sessions.map(({ task_id }) => task_id)).size).toBe(20);
});

it("files one task for a dedupe key, and writes one note for a park, when ticks race", async () => {
  const { file, add } = await startBoard();
  const filing = ["createtask", { title: "Playtest", project: "shop", filed_by: "hazel", dedupe_key: "playtest" }];
  const park = ["parktask", { id: (await add()).id, message: "Cap", after: null }];
  expect(winners(await race(file, [filing]))).toEqual(["ok"]);
  expect(winners(await race(file, [park]))).toEqual(["ok"]);
});

const configure = (value) => [["updateconfig", { key: "maxSessionsPerTask", value }]];

it("sees another process's write without polling", async () => {
  const { file, board } = await startBoard();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const seen = new Promise((done) => board.watch(() => done("seen")));
  await ask(writers[0], file, configure("5"));
  expect(await seen).toBe("seen");
});

it("still sees writes after its marker file is deleted", async () => {
  const { file, board } = await startBoard();
  const onChange = vi.fn();
  board.watch(onChange);
  rmSync(`${file}-changed`);
  for (const count of [1, 2]) {
    await ask(writers[0], file, configure(String(count)));
    await expect.poll(() => onChange.mock.calls.length).toBe(count);
  }
});

it("wakes no watcher for a read, bookkeeping, a refusal or a repeat, nor one that has stopped", async () => {
  const { board, add, claim, call } = await startBoard();
  const task = await add();
  const session = await claim(task);
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const [onChange, stopped] = [vi.fn(), vi.fn()];
  board.watch(onChange);
  board.watch(stopped)();

  await call("getdispatchstate");
  await call("heartbeat", { session_id: session.id, usage: { costUsd: 1 } });
  await call("acknowledge_poll");
  await refused(claim(task), "conflict");
  await add({ id: task.id });
  await call("resumeprovider", { provider: "claude" });
  vi.runOnlyPendingTimers();
  expect(onChange).not.toHaveBeenCalled();

  await add();
  await nextTurn();
  expect(onChange).toHaveBeenCalledOnce();
  expect(stopped).not.toHaveBeenCalled();
});
