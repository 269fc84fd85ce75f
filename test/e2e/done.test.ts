// The board tells the truth: done means landed, a landing is recorded once, and a task keeps what it began with.
import { chmodSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createEngine } from "../../src/index.js";
import { refused } from "../board/fixture.js";
import { makeCrew, QUICK_HEARTBEAT } from "../support/crew.js";
import { addRemote, commit, git, makeRepo, scratch, writeFiles } from "../support/scratch.js";

const KINDS = { Build: "build", More: "build", Audit: "review", Integrate: "integrate", Publish: "publish" };
const WRITES = 'echo "$N" >> "$CREW_STEP.txt"; pass';

function define(crew, names, prompt = "Look closely.") {
  const steps = names.map((name) => ({ name, kind: KINDS[name], ...(name === "Audit" && { prompt }) }));
  const workflow = { schemaVersion: 1, name: "mine", reworkTarget: "Build", steps };
  writeFiles(crew.home.root, { "workflows/mine.yaml": JSON.stringify(workflow) });
}

async function start(names, { agent, ...options } = {}) {
  const crew = await makeCrew({ ...options, agent: { Build: WRITES, More: WRITES, ...agent } });
  define(crew, names);
  const id = await crew.add("Add it", { workflow: "mine" });
  const call = (action, input) => crew.api.call(action, { task_id: id, ...input });
  const events = async (type) => (await crew.get(id)).events.filter((event) => event.type === type);
  return { crew, id, call, events };
}

const landings = (repo, id) => git(repo, "rev-list", `--grep=Crew-Task: ${id}`, "main").split("\n").filter(Boolean);

describe("a task that holds unlanded work", () => {
  const rejected = { agent: { Audit: "fail" }, config: { maxConsecutiveRejections: 1 } };

  it("parks when it is sent past Integrate, and only a person can close it", async () => {
    const { crew, id, call, events } = await start(["Build", "Audit", "Integrate", "Publish"], rejected);
    await crew.tick();
    await call("recovertask", { target_phase: "Publish" });
    await crew.tick();
    expect((await crew.task(id)).park_reason).toMatch(/has not landed.*--at Integrate.*crew cancel.*crew done/);

    expect((await crew.run("why", id)).stdout).toMatch(/to go on +crew retry \w+ --at Integrate/);

    await call("updatetask", { state: "todo" });
    const [decision] = (await crew.tick(["--dry-run"])).decisions;
    expect(decision).toMatchObject({ action: "park", reason: expect.stringContaining("has not landed") });
    await refused(call("updatetask", { state: "done", after: decision.after }), "conflict", "has not landed");
    const worker = crew.api.as({ name: "host", scope: "worker" });
    await refused(worker.call("updatetask", { id, state: "done" }), "conflict", "has not landed");

    const { stderr } = await crew.run("done", id);
    expect(stderr).toContain(`refs/crew/rescue/${id}/`);
    expect([await crew.status(id), (await events("unlanded")).length]).toEqual(["done", 1]);
  });

  it("parks when a step writes after Integrate, and not when that step changes nothing", async () => {
    const { crew, id } = await start(["Build", "Integrate", "More"]);
    await crew.tick();
    expect((await crew.task(id)).park_reason).toContain("has not landed");
    crew.script({ More: 'echo "NO_CHANGES: none needed"; pass' });
    const other = await crew.add("Add more", { workflow: "mine" });
    await crew.tick();
    expect(await crew.status(other)).toBe("done");
  });

  it("parks when its workflow loses the step that lands", async () => {
    const { crew, id, call } = await start(["Build", "Audit", "Integrate"], rejected);
    await crew.tick();
    define(crew, ["Build"]);
    await call("recovertask", { target_phase: "Build" });
    await crew.tick();
    expect((await crew.task(id)).park_reason).toMatch(/has not landed.*--workflow NAME/);
  });

  it("is known from the sessions that an older Crew wrote", async () => {
    const { call, crew } = await start(["Build", "Integrate"]);
    const { session } = await call("claimtask", { step: "Build", identity: "wren", after: null });
    await crew.api.call("finishsession", { session_id: session.id, status: "failed", data: { start_tree: "a" } });
    await refused(call("updatetask", { state: "done", after: session.id }), "conflict", "has not landed");
  });

  it("ends as done in a workflow that lands nothing, and says where the work is", async () => {
    const { crew, id, events } = await start(["Build"]);
    await crew.tick();
    expect(await crew.status(id)).toBe("done");
    expect((await events("unlanded"))[0].message).toContain(`refs/crew/rescue/${id}/`);
    expect((await crew.run("show", id)).stdout).toMatch(/not landed +The task's workflow lands nothing/);
    const rescue = git(crew.repo, "for-each-ref", "--format=%(refname)", `refs/crew/rescue/${id}/`);
    expect(git(crew.repo, "show", `${rescue}:Build.txt`)).toBe("1");
  });

  it("goes on from that work when it was cancelled in its first Build, swept and retried", async () => {
    const agent = { Build: 'echo "$N" >> work.txt; [ "$N" = 1 ] && hold build; pass' };
    const { crew, id, call } = await start(["Build", "Integrate"], {
      agent,
      settings: QUICK_HEARTBEAT,
    });
    const working = crew.tick();
    await crew.held("build");
    await call("canceltask");
    await working;
    await crew.tick();
    expect(git(crew.repo, "branch", "--list", "task/*")).toBe("");
    await call("updatetask", { state: "todo" });
    await crew.tick();
    expect([await crew.status(id), git(crew.repo, "show", "main:work.txt")]).toEqual(["done", "1\n2"]);
  });

  it("is done again by a program's own writer if its commits are lost", async () => {
    const repo = makeRepo();
    const runs = [];
    async function write({ repository, task }) {
      runs.push("write");
      writeFiles((await repository.prepare(task.id)).worktree.path, { "own.txt": "mine\n" });
      return { kind: "completed", notes: "Wrote." };
    }
    async function lose({ repository, task }) {
      const { worktree } = await repository.prepare(task.id);
      if (runs.length === 1) await worktree.restore(git(repo, "rev-parse", "main"), "lost");
      return { kind: "completed", notes: "Looked." };
    }
    const steps = ["write", "lose", "integrate"].map((kind) => ({ name: kind, kind }));
    const engine = await createEngine({
      home: scratch(),
      settings: { minFreeDiskMb: 0 },
      stepKinds: { write: { access: ["write"], perform: write }, lose: { perform: lose } },
      workflows: [{ schemaVersion: 1, name: "own", reworkTarget: "write", steps }],
    });
    onTestFinished(() => engine.close());
    await engine.api.call("createproject", { id: "shop", repo_path: repo });
    const input = { title: "Go", project: "shop", workflow: "own", filed_by: "test" };
    const { task } = await engine.run((await engine.api.call("createtask", input)).task.id);
    expect([task.state, runs.length, git(repo, "show", "main:own.txt")]).toEqual(["done", 2, "mine"]);
  });
});

describe("a landing", () => {
  /** Starts a task, and resolves while its `post-merge` hook runs. */
  async function midLanding(options) {
    const started = await start(["Build", "Integrate", "Publish"], options);
    const { crew } = started;
    const mark = join(crew.stage, "in-hook");
    const script = `#!/bin/sh\nrm "$0"; touch '${mark}'; while [ -e '${mark}' ]; do sleep 0.05; done\n`;
    writeFiles(crew.repo, { ".git/hooks/post-merge": script });
    chmodSync(join(crew.repo, ".git/hooks/post-merge"), 0o755);
    const working = crew.tick();
    await expect.poll(() => existsSync(mark)).toBe(true);
    return { ...started, finish: () => Promise.resolve(rmSync(mark)).then(() => working) };
  }

  it.each([
    ["canceltask", {}, "cancelled"],
    ["updatetask", { state: "done" }, "done"],
  ])("is recorded although %s ended its session, and is not repeated", async (action, input, status) => {
    const { crew, id, call, events, finish } = await midLanding();
    await call(action, input);
    await finish();
    const [landed] = landings(crew.repo, id);
    expect(await crew.status(id)).toBe(status);
    expect((await crew.sessions(id, "Integrate"))[0].data.landed).toEqual({ commit: landed, changed: true });
    await call("recovertask", { target_phase: "Integrate" });
    await crew.tick();
    expect([await crew.status(id), landings(crew.repo, id)]).toEqual(["done", [landed]]);
    expect(await events("landed")).toHaveLength(1);
  });

  it.each([
    ["the sweep", "parktask", { message: "Wait." }, ({ crew }) => crew.tick()],
    ["crew revert", "canceltask", {}, ({ crew, id }) => crew.run("revert", id)],
    ["the next worker", "recovertask", { target_phase: "Publish" }, ({ crew }) => crew.tick()],
  ])("is found by %s if its worker died too", async (_finder, action, input, look) => {
    const started = await midLanding({ processes: true });
    const { crew, id, call, events, finish } = started;
    await call(action, input);
    process.kill((await crew.sessions(id)).at(-1).worker.pid, "SIGKILL");
    await finish();
    await look(started);
    expect((await events("landed")).map(({ message }) => message)).toEqual([expect.stringContaining("crew revert")]);
    expect((await crew.sessions(id, "Integrate"))[0].data.landed.commit).toBe(landings(crew.repo, id)[0]);
    expect((await crew.task(id)).park_reason ?? "").not.toContain("has not landed");
  });

  it("cannot be recorded for a session that did not set out to make it", async () => {
    const { crew, call } = await start(["Build", "Integrate"]);
    const { session } = await call("claimtask", { step: "Integrate", identity: "wren", after: null });
    const record = () =>
      crew.api.call("recordlanding", { session_id: session.id, commit: "a".repeat(40), message: "x" });
    await refused(record(), "conflict", "is running");
    await call("canceltask");
    await refused(record(), "conflict", "did not set out");
  });

  it("that the board does not know is found by its trailer, before any agent is called", async () => {
    const { crew, id, events } = await start(["Build", "Integrate"]);
    commit(crew.repo, { "Build.txt": "1\n" }, `Add it\n\nCrew-Task: ${id}`);
    await crew.tick();
    expect([await crew.status(id), crew.calls(id, "Build"), (await events("landed")).length]).toEqual(["done", 0, 1]);
    expect((await crew.sessions(id)).at(-1).data.landed.commit).toBe(landings(crew.repo, id)[0]);
  });

  it("that only the remote knows is not repeated, and other work is left to a person", async () => {
    const repo = makeRepo();
    const remote = addRemote(repo);
    const agent = { Audit: '[ "$N" = 1 ] && exit 1; pass' };
    const { crew, id, call } = await start(["Build", "Audit", "Integrate"], { repo, agent });
    await crew.tick();
    const other = scratch();
    git(other, "clone", "-q", remote, ".");
    commit(other, { "other.txt": "1\n" }, `Add it\n\nCrew-Task: ${id}`);
    git(other, "push", "-q");
    await crew.tick();
    expect((await crew.task(id)).park_reason).toContain("also holds work that has not landed");
    await call("updatetask", { state: "todo" });
    await crew.tick();
    expect([await crew.status(id), landings(remote, id).length]).toEqual(["done", 1]);
  });

  it("that is known does not stop the task from landing again, even after a rebase or a reopening", async () => {
    const { crew, id, call } = await start(["Build", "Integrate"]);
    await crew.tick();
    git(crew.repo, "commit", "-q", "--amend", "-m", `Reworded\n\nCrew-Task: ${id}`);
    await call("recovertask", { target_phase: "Build" });
    await crew.tick();
    await call("updatetask", { state: "todo" });
    await crew.tick();
    expect([await crew.status(id), git(crew.repo, "show", "main:Build.txt")]).toEqual(["done", "1\n2\n3"]);
  });
});

describe("what a task pins", () => {
  const failsTwice = { agent: { Audit: '[ "$N" -le 2 ] && exit 1; pass' } };

  it("is its workflow with its prompts, until a person retries it", async () => {
    const { crew, id, call } = await start(["Build", "Audit", "Integrate"], failsTwice);
    await crew.tick();
    define(crew, ["Build", "Integrate", "Audit"], "Look again.");
    expect((await crew.run("show", id)).stdout).toContain("mine, in an older definition");
    await crew.tick();
    expect(crew.prompt(id, "Audit", 2)).toContain("Look closely.");
    expect(JSON.stringify(await crew.api.call("getdispatchstate", {}))).not.toContain("Look closely.");

    await call("recovertask", { target_phase: "Audit" });
    await crew.tick();
    expect(crew.prompt(id, "Audit", 3)).toContain("Look again.");
    expect((await crew.task(id)).park_reason).toContain("has not landed");
  });

  it("outlasts the workflow's file", async () => {
    const { crew, id } = await start(["Build", "Audit", "Integrate"], failsTwice);
    await crew.tick();
    rmSync(crew.home.path("workflows", "mine.yaml"));
    await crew.drain();
    expect([await crew.status(id), landings(crew.repo, id).length]).toEqual(["done", 1]);
  });

  it("is the branch that it began on, also while Triage chooses its workflow and while it waits", async () => {
    const repo = makeRepo(undefined, { branch: "develop" });
    const agent = { Triage: 'hold triage; echo "workflow: docs"' };
    const crew = await makeCrew({ repo, agent, project: { checks: ["test ! -e red"] } });
    commit(repo, { red: "" });
    const id = await crew.add("Add it", { workflow: null });
    const working = crew.tick();
    await crew.held("triage");
    git(repo, "switch", "-qc", "experiment", "HEAD^");
    crew.release("triage");
    await working;
    expect((await crew.tick(["--dry-run"])).decisions).toMatchObject([{ code: "red_target" }]);
    git(repo, "switch", "-q", "develop");
    git(repo, "revert", "--no-edit", "HEAD");
    git(repo, "switch", "-q", "experiment");
    await crew.drain();
    expect([await crew.status(id), git(repo, "rev-list", "--count", "experiment")]).toEqual(["done", "1"]);
    expect(git(repo, "log", "-1", "--format=%B", "develop")).toContain(id);
  });
});

describe("a commit's subject", () => {
  it.each([
    ["keeps a plain word of a copied file or a passed variable", "Fix the Storefront navigation", undefined],
    ["is the task's title if the agent put a secret in it", "Use sk-live-0123456789", "Add it"],
  ])("%s", async (_name, proposed, subject = proposed) => {
    vi.stubEnv("SECTION", "navigation");
    onTestFinished(() => vi.unstubAllEnvs());
    const { crew, id } = await start(["Build", "Integrate"], {
      files: { ".gitignore": ".env\n" },
      project: { copy_files: [".env"], env: ["SECTION"], delivery: "merge" },
      agent: { Build: `echo "commit_message: ${proposed}"; ${WRITES}` },
    });
    writeFiles(crew.repo, { ".env": "APP_NAME=Storefront\nSTRIPE=sk-live-0123456789\n" });
    await crew.tick();
    expect(git(crew.repo, "log", "-2", "--topo-order", "--format=%s", "main")).toBe(`${subject}\n${subject}`);
    expect(JSON.stringify(await crew.get(id))).not.toContain("sk-live");
  });
});
