import { once } from "node:events";
import { describe, expect, it } from "vitest";
import { addRemote, commit, git, makeRepo, writeFiles } from "../support/scratch.js";
import { filesOf, open } from "../worktree/fixture.js";

/** A train whose checks end when the test says so. Each task adds the file of its name. */
function makeTrain({ pushed = false, project, files } = {}) {
  const repo = makeRepo(files);
  const target = pushed ? addRemote(repo) : repo;
  const { build, land, repository } = open(repo, project);
  const added = (revision) =>
    filesOf(repo, revision)
      .filter((name) => name.length === 1)
      .join("");

  async function prepare(name, changes = { [name]: name }) {
    const task = await build(changes, name);
    const car = { checks: [], waits: [], intents: [] };
    const verify = (merged, invalidated) =>
      new Promise((end, fail) => {
        car.checks.push({ merged, of: added(merged.commit), end, invalidated });
        if (invalidated?.aborted) fail(invalidated.reason);
        else if (invalidated) once(invalidated, "abort").then(() => fail(invalidated.reason));
      });
    const waitsTurn = async (behind) => void car.waits.push(behind);
    const recordIntent = async (merged) => void car.intents.push(merged.commit);
    return Object.assign(car, {
      task,
      board(request) {
        car.landing = land(task, { verify, waitsTurn, recordIntent, ...request });
      },
      /** Waits for a check of a tree with just these tasks' files. */
      async checking(of) {
        await expect.poll(() => car.checks.at(-1)?.of).toBe(of);
        return car.checks.at(-1);
      },
      waiting: () => expect.poll(() => car.waits.at(-1)).toBeTruthy(),
    });
  }

  async function couple(...names) {
    const cars = [];
    for (const name of names) cars.push(await prepare(name));
    for (const [at, car] of cars.entries()) {
      car.board();
      await car.checking(names.slice(0, at + 1).join(""));
    }
    return cars;
  }
  const landed = () =>
    git(target, "log", "--reverse", "--first-parent", "--format=%(trailers:key=Crew-Task,valueonly)", "main").replace(
      /\s/g,
      "",
    );
  return { repo, target, repository, prepare, couple, landed };
}

const pass = async (car, of) => (await car.checking(of)).end(null);
const fail = async (car, of) => (await car.checking(of)).end("red");
const kinds = (...cars) => Promise.all(cars.map(async ({ landing }) => (await landing).kind));

describe.each([
  ["a local target", {}],
  ["a pushed target, with merge commits", { pushed: true, project: { delivery: "merge" } }],
])("the merge train on %s", (_name, options) => {
  it("checks all at once, and lands in order, each the very commit that passed", async () => {
    const { couple, landed } = makeTrain(options);
    const [a, b, c] = await couple("a", "b", "c");
    await pass(c, "abc");
    await pass(b, "ab");
    await c.waiting();
    expect([landed(), c.intents]).toEqual(["", []]);
    await pass(a, "a");
    for (const car of [a, b, c]) {
      expect(await car.landing).toEqual({ kind: "landed", ...car.checks[0].merged });
      expect([car.checks.length, car.intents]).toEqual([1, [car.checks[0].merged.commit]]);
    }
    expect([landed(), c.waits]).toEqual(["abc", ["b", null]]);
  });

  it("sends back only the car that fails, and rebuilds those behind it at once", async () => {
    const { couple, landed } = makeTrain(options);
    const [a, b, c, d] = await couple("a", "b", "c", "d");
    await pass(d, "abcd");
    await fail(b, "ab");
    await pass(c, "ac");
    await pass(d, "acd");
    expect(c.checks[0].invalidated.aborted).toBe(true);
    await pass(a, "a");
    expect([await kinds(a, b, c, d), landed()]).toEqual([["landed", "unverified", "landed", "landed"], "acd"]);
  });

  it("blames no car for a red on top of one that never lands, and carries that one nowhere", async () => {
    const { couple, landed } = makeTrain(options);
    const [a, b, c] = await couple("a", "b", "c");
    await fail(b, "ab");
    await pass(c, "ac");
    await fail(a, "a");
    await pass(b, "b");
    await pass(c, "bc");
    expect([await kinds(a, b, c), landed()]).toEqual([["unverified", "landed", "landed"], "bc"]);
  });

  it("is rebuilt whole when someone else moves the target", async () => {
    const { repo, couple, landed } = makeTrain(options);
    const [a, b] = await couple("a", "b");
    await pass(b, "ab");
    commit(repo, { u: "" });
    if (options.pushed) git(repo, "push", "-q");
    await pass(a, "a");
    await pass(b, "abu");
    await pass(a, "au");
    expect([await kinds(a, b), landed()]).toEqual([["landed", "landed"], "ab"]);
  });
});

describe("the merge train", () => {
  it.each([
    [pass, ["landed", "conflict", "yielded"]],
    [fail, ["unverified", "landed", "landed"]],
  ])(
    "counts a conflict with a car ahead only if that lands, and then gives it the turn (%#)",
    async (end, expected) => {
      const lines = (first, last) => ({ shared: `${first}\n2\n3\n4\n5\n${last}\n` });
      const { prepare } = makeTrain({ files: lines(1, 6) });
      const [a, b, c] = [
        await prepare("a", lines("a", 6)),
        await prepare("b", lines("b", 6)),
        await prepare("c", lines(1, "c")),
      ];
      const before = (await b.task.head()).commit;
      a.board();
      await a.checking("");
      for (const car of [b, c]) {
        car.board({ verify: async () => null });
        await car.waiting();
      }
      expect((await b.task.head()).commit).toBe(before);
      await end(a, "");
      expect(await kinds(a, b, c)).toEqual(expected);
    },
  );

  it("checks no more cars at once than train_depth", async () => {
    const { prepare, couple } = makeTrain({ project: { train_depth: 2 } });
    const [a, b] = await couple("a", "b");
    const c = await prepare("c");
    c.board();
    await c.waiting();
    expect(c.checks).toEqual([]);
    await pass(a, "a");
    await pass(c, "abc");
    await pass(b, "ab");
    expect(await kinds(a, b, c)).toEqual(["landed", "landed", "landed"]);
  });

  it("builds nothing on a task that needs a person", async () => {
    const { prepare, landed } = makeTrain();
    const [a, b] = [await prepare("a"), await prepare("b")];
    a.board({ needsPerson: async () => true });
    await a.checking("a");
    b.board();
    await pass(b, "b");
    await b.landing;
    await fail(a, "a");
    expect([await kinds(a), landed()]).toEqual([["unverified"], "b"]);
  });

  it("asks for the last word only when a car's turn has come", async () => {
    const { prepare, couple, landed } = makeTrain();
    const [a] = await couple("a");
    const b = await prepare("b");
    b.board({ permit: async () => (landed() === "a" ? "too late" : null) });
    await pass(b, "ab");
    await b.waiting();
    await pass(a, "a");
    expect([await b.landing, landed()]).toMatchObject([{ kind: "unverified", refusal: "too late" }, "a"]);
  });

  it("goes on without a car that throws or is obstructed", async () => {
    const { repo, couple, landed } = makeTrain();
    const [a, b, c] = await couple("a", "b", "c");
    writeFiles(repo, { b: "the user's" });
    (await a.checking("a")).end(Promise.reject(new Error("Stopped")));
    await expect(a.landing).rejects.toThrow("Stopped");
    await pass(c, "bc");
    await pass(b, "b");
    await pass(c, "c");
    expect([await kinds(b, c), landed()]).toEqual([["obstructed", "landed"], "c"]);
  });
});
