import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { ProcessScope } from "../../src/system/process-scope.js";
import { identify } from "../../src/system/process-table.js";
import { CHANGE, configFor, contextFor, MAIN_SPEC, met } from "../standalone/fixture.js";
import { design, review, SPEC, says, summary, TICK } from "../steps/spec/replies.js";
import { agentCli, agentClisInstalled, HOW_TO_GET_AGENT_CLIS } from "../support/agent-clis.js";
import { makeCrew } from "../support/crew.js";
import { startModelServer } from "../support/model-server.js";
import { describeWith } from "../support/needs.js";
import { git, scratch, writeFiles } from "../support/scratch.js";

const BUILD = `echo tab > nav.txt; ${TICK}\n${says(summary())}`;
const CONTEXT = ["--context", ".specrails/context.json"];
const RUN = ["run", ...CONTEXT, "--config", ".specrails/agent-runtime.json", "--change", "keyboard-navigation"];

async function standalone({ agent, config, env, files } = {}) {
  const home = join(scratch(), "never-made");
  const script = { Architect: says(design()), Develop: BUILD, Review: says(review([met()])), ...agent };
  const crew = await makeCrew({ files, project: null, agent: script, env: { CREW_HOME: home, ...env } });
  const { repo } = crew;
  writeFiles(repo, {
    ".specrails/context.json": JSON.stringify(contextFor(repo)),
    ".specrails/agent-runtime.json": JSON.stringify(configFor("scripted", { providers: [crew.provider], ...config })),
  });
  const processes = join(repo, ".specrails/pipeline/feature-navigation-01/run/processes");
  onTestFinished(async () => {
    for (const task of existsSync(processes) ? readdirSync(processes) : [])
      await new ProcessScope(join(processes, task)).endAll();
  });
  const start = (args, options) => crew.start("runtime", ...args, { cwd: repo, ...options });
  async function runtime(args, options) {
    const { code, stdout, stderr } = await start(args, options).ended;
    const lines = stdout
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    return { code, stderr, lines, last: lines.at(-1) };
  }
  return { crew, repo, home, start, runtime };
}

it("names its version, and validates a file or at most 2 MiB of stdin", async () => {
  const { runtime } = await standalone();
  expect((await runtime(["api"])).lines).toEqual([
    { type: "runtime-api", apiVersion: 1, coreVersion: expect.any(String) },
  ]);
  const file = ["validate", "--config", ".specrails/agent-runtime.json"];
  expect((await runtime(file)).code).toBe(0);
  expect(await runtime([...file, "--stdin"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cannot be used"),
  });
  const input = JSON.stringify(configFor("codex", { providers: [{ id: "codex", kind: "cli", cli: "codex" }] }));
  expect((await runtime(["validate", "--stdin"], { input: input.padEnd(2 ** 21) })).code).toBe(0);
  expect(await runtime(["validate", "--stdin"], { input: input.padEnd(2 ** 21 + 1) })).toMatchObject({
    code: 1,
    last: { type: "runtime-error", error: expect.stringContaining("2 MiB") },
  });
});

it("keeps a live owner's run, replaces one that was killed during Develop, and needs --recover", async () => {
  const { crew, repo, home, start, runtime } = await standalone({
    agent: { Develop: `[ $N != 1 ] || { echo half > half.txt; hold develop; }\n${BUILD}` },
    env: { CREW_BOARD_URL: "no board is asked" },
  });
  writeFiles(repo, { "staged.txt": "mine", "README.md": "half a thought" });
  git(repo, "add", "staged.txt");
  const gitState = () => [
    git(repo, "for-each-ref"),
    git(repo, "count-objects"),
    readFileSync(join(repo, ".git/index")),
  ];
  const before = gitState();

  const owner = start(RUN);
  const agent = await crew.held("develop");
  const recover = ["resume", ...CONTEXT, "--recover", "developer"];
  expect(await runtime(recover)).toMatchObject({
    code: 1,
    last: { error: expect.stringContaining("Another process") },
  });
  owner.child.kill("SIGKILL");
  await owner.ended;
  const { last: status } = await runtime(["status", ...CONTEXT, "--compact"]);
  expect(status).toMatchObject({
    status: "failed",
    interruptedStep: "developer",
    steps: { architect: { status: "succeeded" } },
  });
  expect(Object.keys(status).filter((key) => /^(history|events|context)$/.test(key))).toEqual([]);

  expect(await runtime(["resume", ...CONTEXT])).toMatchObject({ code: 1, last: { status: "blocked" } });
  expect(identify(agent)).toBeUndefined();
  // The run keeps the configuration that it began with.
  writeFiles(repo, { ".specrails/agent-runtime.json": "{}" });
  expect(await runtime(recover)).toMatchObject({
    code: 0,
    last: { status: "succeeded", steps: { architect: { visits: 1 } } },
  });
  expect(gitState()).toEqual(before);
  expect(["half.txt", "README.md"].map((name) => readFileSync(join(repo, name), "utf8"))).toEqual([
    "half\n",
    "half a thought",
  ]);
  expect(git(repo, "status", "--porcelain", "-uall")).not.toContain("pipeline");
  expect(existsSync(home)).toBe(false);
});

it("keeps an approval through a crash at either end of Archive", async () => {
  const points = scratch();
  const { repo, runtime } = await standalone({
    files: { [MAIN_SPEC]: "Old.\n" },
    config: { approvalBeforeArchive: true },
    env: { CREW_CRASH_POINTS: points },
  });
  expect(await runtime(RUN)).toMatchObject({ code: 2, last: { pendingApproval: { stepId: "archive" } } });
  writeFiles(points, { "archive:moved": "", "archive:written": "" });
  const recover = ["resume", ...CONTEXT, "--recover", "archive"];
  expect((await runtime(["resume", ...CONTEXT, "--approve", "archive"])).code).toBeNull();
  expect((await runtime(recover)).code).toBeNull();
  expect(await runtime(recover)).toMatchObject({
    code: 0,
    last: { steps: { verify: { visits: 1 }, reviewer: { visits: 1 } } },
  });
  expect(readFileSync(join(repo, MAIN_SPEC), "utf8")).toBe(`${SPEC}\n`);
  expect(readdirSync(join(repo, "openspec/changes/archive"))).toHaveLength(1);
});

it("ends its agent and exits 1 when it is told to stop", async () => {
  const { crew, start } = await standalone({ agent: { Architect: "hold architect" } });
  const owner = start(RUN);
  const agent = await crew.held("architect");
  owner.child.kill("SIGTERM");
  const { code, stdout } = await owner.ended;
  expect([code, JSON.parse(stdout.trim().split("\n").at(-1)).status, identify(agent)]).toEqual([
    1,
    "cancelled",
    undefined,
  ]);
});

describeWith(agentClisInstalled, HOW_TO_GET_AGENT_CLIS, "with real agent CLIs", () => {
  it("runs the documented example to its end: Claude Code designs, Codex builds, Gemini CLI reviews", async () => {
    const test = 'require("node:test")("tab", () => require("node:fs").readFileSync("nav.txt"));';
    const tick = `sed 's/\\[ \\]/[x]/' ${CHANGE}/tasks.md > t && mv t ${CHANGE}/tasks.md`;
    const server = await startModelServer(({ text, prompt }) => {
      if (text.includes("You are Mara")) return [{ read: "README.md" }, { json: design() }];
      if (text.includes("You are Cass")) return [{ read: "nav.txt" }, { json: review([met()]) }];
      const correcting = prompt.includes("sent the work back");
      return [
        { shell: correcting ? "echo tab > nav.txt" : `echo '${test}' > nav.test.js; ${tick}` },
        { json: summary() },
      ];
    });
    onTestFinished(server.close);
    const clis = ["claude", "codex", "gemini", "kimi"].map((name) => agentCli(name, server));
    const { repo, runtime } = await standalone({
      env: Object.assign({}, ...clis.map(({ env }) => env)),
      config: {
        providers: [
          ...clis.map(({ provider }) => provider),
          { id: "local", kind: "openai-compatible", baseUrl: `${server.url}/v1` },
        ],
        agents: {
          architect: { provider: "claude", maxTurns: 24 },
          developer: { provider: "codex", maxTurns: 24 },
          reviewer: { provider: "gemini", maxTurns: 24 },
        },
        limits: { maxAttempts: 3, timeoutMs: 900_000 },
        verification: [{ repositoryId: "app", command: "node", args: ["--test"] }],
        review: { minScore: 80, aspects: { security: 85 } },
        architect: { onLowConfidence: "ask" },
        approvalBeforeArchive: false,
      },
    });
    const { code, lines, last } = await runtime(RUN);
    expect(last).toMatchObject({ type: "runtime-result", error: null, completion: { validation: "verified" } });
    expect(code).toBe(0);
    expect(readFileSync(join(repo, MAIN_SPEC), "utf8")).toBe(`${SPEC}\n`);
    expect(lines.filter(({ type }) => type === "span").map(({ stepId, status }) => `${stepId} ${status}`)).toEqual([
      ...["architect succeeded", "developer succeeded", "verify rejected", "developer succeeded", "verify succeeded"],
      ...["reviewer succeeded", "archive succeeded"],
    ]);
    expect(new Set(lines.map(({ type }) => type))).toEqual(
      new Set(["workflow-event", "agent-event", "verification-output", "span", "runtime-result"]),
    );
    expect([...new Set(server.requests.map(({ protocol }) => protocol))]).toEqual(["anthropic", "responses", "gemini"]);
    const correction = server.requests.findLast(({ protocol }) => protocol === "responses");
    expect([correction.prompt.includes("You are Wren"), correction.text.includes("You are Wren")]).toEqual([
      false,
      true,
    ]);
  });
});
