import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { packagePath } from "../../src/system/package.js";
import { makeCrew, NEVER } from "../support/crew.js";
import { scratch, writeFiles } from "../support/scratch.js";

const oneError = (pattern) => ({
  code: 1,
  stdout: "",
  stderr: expect.stringMatching(new RegExp(`^error: .*${pattern}.*\\n$`)),
});

describe("bad input", () => {
  it("suggests the command that was meant, and makes no home for a wrong flag", async () => {
    const crew = await makeCrew();
    const home = join(crew.stage, "new");
    expect((await crew.run("createtsk")).stderr).toContain("Did you mean createtask?");
    expect(await crew.run("--home", home, "list", "--al")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--all?"),
    });
    expect(await crew.run("dispatch", "--dry-run", "--home", home)).toEqual(oneError("goes with --tick"));
    expect(existsSync(home)).toBe(false);
    expect(JSON.parse((await crew.run("init", "--json", "--home", home, { env: { PATH: "" } })).stdout).home).toBe(
      home,
    );
  });

  it("names a broken workflow or crew.json, and starts nothing", async () => {
    const crew = await makeCrew();
    const id = await crew.add("Waits");
    writeFiles(crew.home.root, { "workflows/mine.yaml": "steps: [" });
    expect(await crew.run("dispatch", "--tick")).toEqual(oneError("mine.yaml is not valid YAML"));
    writeFileSync(crew.home.settingsFile, "{,}");
    expect(await crew.run("status")).toEqual(oneError("crew.json is not valid JSON"));
    expect(await crew.sessions(id)).toEqual([]);
  });

  it("names a port that is in use", async () => {
    const crew = await makeCrew();
    const taken = createServer().listen(0, "127.0.0.1");
    onTestFinished(() => taken.close());
    await once(taken, "listening");
    expect(await crew.run("serve", "--port", String(taken.address().port))).toEqual(oneError("already in use"));
  });
});

it("is quiet when its reader has gone", async () => {
  const crew = await makeCrew();
  const run = crew.start("actions");
  run.child.stdout.destroy();
  expect(await run.ended).toEqual({ code: 0, stdout: "", stderr: "" });
});

/** The chunks that a command loads, and whether V8 took each one's compiled code. */
async function chunksOf(crew, ...args) {
  const spy = join(crew.stage, "spy.cjs");
  writeFileSync(
    spy,
    `const vm = require("node:vm");
    vm.Script = class extends vm.Script {
      constructor(source, options) {
        super(source, options);
        console.error("chunk", JSON.stringify({ file: options.filename, compiled: this.cachedDataRejected === false }));
      }
    };`,
  );
  const { stderr } = await crew.run(...args, { env: { NODE_OPTIONS: `--require "${spy}"` } });
  return [...stderr.matchAll(/^chunk (.*)/gm)].map(([, json]) => JSON.parse(json));
}

it("starts from compiled code, and from the source where that is missing or spoilt", async () => {
  const chunks = await chunksOf(await makeCrew(), "status");
  expect(new Set(chunks.map(({ compiled }) => compiled))).toEqual(new Set([true]));

  const copy = scratch("package");
  for (const name of ["dist", "package.json"]) cpSync(packagePath(name), join(copy, name), { recursive: true });
  const compiled = readdirSync(join(copy, "dist/compiled"), { recursive: true }).filter((name) =>
    name.endsWith(".bin"),
  );
  for (const [at, name] of compiled.entries()) {
    if (at % 2) rmSync(join(copy, "dist/compiled", name));
    else truncateSync(join(copy, "dist/compiled", name), 100);
  }
  expect(execFileSync(process.execPath, [join(copy, "dist/crew.js"), "--help"], { encoding: "utf8" })).toContain(
    "status",
  );
});

it("loads git, YAML and the logger for a tick, and not for crew status", async () => {
  const crew = await makeCrew();
  await crew.add("Queued");
  const marks = ["--git-common-dir", "YAMLParseError", "pino.setLevel"];
  async function loaded(...args) {
    const code = (await chunksOf(crew, ...args)).map(({ file }) => readFileSync(file, "utf8")).join("");
    return marks.filter((mark) => code.includes(mark));
  }
  expect(await loaded("dispatch", "--tick", "--dry-run")).toEqual(marks);
  expect(await loaded("status")).toEqual([]);
});

describe("action commands", () => {
  it("take JSON as an editor saved it, and print a refusal as the API does", async () => {
    const crew = await makeCrew();
    const input = Buffer.from(`\uFEFF{"title": "Café",\r\n"project": "shop", "filed_by": "x"}`, "utf16le");
    expect(JSON.parse((await crew.run("createtask", "-", { input })).stdout)).toMatchObject({
      ok: true,
      task: { title: "Café" },
    });
    const refused = await crew.run("deleteproject", '{"id": "nope"}');
    expect([refused.code, JSON.parse(refused.stdout)]).toEqual([
      1,
      { ok: false, error: { code: "not_found", message: "Project not found." } },
    ]);
  });

  it("act as the token in CREW_BOARD_TOKEN, with no daemon, until it is revoked", async () => {
    const crew = await makeCrew();
    const { stdout } = await crew.run("token", "create", "deploy", "--scope", "provenance", "--project", "shop");
    const as = async (...args) => JSON.parse((await crew.run(...args, { env: { CREW_BOARD_TOKEN: stdout } })).stdout);
    const report = ["setprovenance", '{"project": "shop", "source_commit": "abcdef0"}'];
    expect(await as(...report)).toMatchObject({ ok: true });
    expect(await as("updateconfig", "dailyBudgetUsd", "9")).toMatchObject({ error: { code: "forbidden" } });
    await crew.run("token", "revoke", "deploy");
    expect(await as(...report)).toMatchObject({ error: { code: "unauthorized" } });
  });

  it("set config from words or a file, and warn of a doubtful value and of spend that a budget would miss", async () => {
    const crew = await makeCrew();
    writeFiles(crew.stage, { "journeys.md": "\uFEFF## Buy\r\nPay.\r\n" });
    const [file, doubtful, budget, bad] = await Promise.all([
      crew.run("updateconfig", "playtest.shop.journeys", "--file", "journeys.md"),
      crew.run("updateconfig", "maxConsecutiveFailures", "many"),
      crew.run("updateconfig", '{"key": "dailyBudgetUsd", "value": "5"}'),
      crew.run("updateconfig", "pollSchedule", "often"),
    ]);
    expect(file).toMatchObject({ code: 0, stderr: "" });
    expect(doubtful.stderr).toContain("the default of 3 applies");
    expect(budget.stderr).toMatch(/provider scripted .* escapes dailyBudgetUsd/);
    expect(bad.code).toBe(1);
    expect((await crew.api.call("getconfig", {})).config).toEqual({
      retryBackoffSeconds: "0",
      pollSchedule: NEVER,
      "playtest.shop.journeys": "## Buy\nPay.\n",
      maxConsecutiveFailures: "many",
      dailyBudgetUsd: "5",
    });
  });
});
