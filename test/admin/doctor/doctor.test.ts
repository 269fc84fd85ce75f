import { once } from "node:events";
import { readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { examine } from "../../../src/admin/doctor/examine.js";
import { openHome } from "../../../src/settings/home.js";
import { Database } from "../../../src/system/sqlite.js";
import { agentCli, agentClisInstalled, HOW_TO_GET_AGENT_CLIS, MADE_UP_KEY } from "../../support/agent-clis.js";
import { makeCrew } from "../../support/crew.js";
import { describeWith } from "../../support/needs.js";
import { addRemote, scratch, writeFiles } from "../../support/scratch.js";
import { standIns } from "../stand-ins.js";

let bin = "";
beforeEach(() => {
  ({ bin } = standIns());
  vi.stubEnv("PATH", bin);
  return () => void vi.unstubAllEnvs();
});

async function problems(home) {
  const found = (await examine(home)).filter(({ level }) => level !== "ok");
  for (const { fix } of found) expect(fix).toMatch(/\w{3}/);
  return found.map(({ level, check, message, fix }) => `${level} ${check}: ${message} ${fix}`);
}

const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

async function healthyCrew(options) {
  const crew = await makeCrew({ ...options, project: { checks: ["git --version"], ...options?.project } });
  await crew.api.call("acknowledge_poll", {});
  return crew;
}

async function listen(reply) {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(`${request.method} ${request.url}`);
    response.writeHead(reply(request)).end("{}");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { server, seen, url: `http://127.0.0.1:${server.address().port}` };
}

it("passes a healthy home, and calls no agent", async () => {
  const crew = await healthyCrew();
  const id = await crew.add("Wait");
  expect(await crew.run("doctor")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("0 failures, 0 warnings"),
  });
  expect([await crew.sessions(id), crew.calls(id, "Triage")]).toEqual([[], 0]);
});

it("tells a new home what it lacks", async () => {
  expect(await problems(openHome(scratch()))).toEqual(
    like(/^fail provider: No agent CLI/, /crew project add/, /No tick has run/),
  );
});

it("names bad settings and exits 1", async () => {
  const crew = await healthyCrew();
  writeFileSync(crew.home.settingsFile, "{ broken");
  expect(await crew.run("doctor")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/fail +settings.*JSON.*\n +Fix: Mend/),
  });
});

it("finds what is wrong with each project, whatever is wrong with another", async () => {
  const crew = await healthyCrew({
    project: { checks: ["cd web && make", "pnpm test"], env: ["DB_URL"], qa_url: "http://127.0.0.1:1" },
    settings: { browser: { executablePath: "/no/chrome" } },
  });
  await crew.api.call("createproject", { id: "moved", repo_path: "/no/such/repo" });
  rmSync(addRemote(crew.repo), { recursive: true });
  expect((await problems(crew.home)).sort()).toEqual(
    like(
      /^fail browser.*\/no\/chrome/,
      /^fail project moved.*repo_path/,
      /^fail project shop: The remote origin/,
      /^warn project shop: Its commands call pnpm/,
      /^warn project shop: Not set: DB_URL/,
    ),
  );
});

it("finds an old git, a full disk and ticks that have stopped", async () => {
  const crew = await makeCrew({ project: null, settings: { minFreeDiskMb: 1e12 } });
  rmSync(join(bin, "git"));
  writeFiles(bin, { git: "#!/bin/sh\necho git version 2.30.1 '(Apple Git-130)'\n" });
  new Database(crew.home.boardFile).exec("UPDATE board SET last_polled_at = '2020-01-01T00:00:00.000Z'").close();
  expect(await problems(crew.home)).toEqual(
    like(/^fail git: 2.30.1/, /^fail disk/, /^warn project/, /Ticks have stopped.*2020/),
  );
});

it("finds a damaged board, and leaves it as it is", async () => {
  const home = openHome(scratch());
  writeFileSync(home.boardFile, "Not a board. ".repeat(100));
  expect(await problems(home)).toContainEqual(expect.stringMatching(/^fail board.*crew restore/));
  expect(readFileSync(home.boardFile, "utf8")).toBe("Not a board. ".repeat(100));
});

it("asks an endpoint only for its list of models", async () => {
  const { server, seen, url } = await listen(({ headers }) => (headers.authorization === "Bearer good" ? 200 : 401));
  const providers = [{ id: "local", kind: "openai-compatible", baseUrl: `${url}/v1`, apiKeyEnv: "LOCAL_KEY" }];
  const { home } = await healthyCrew({ settings: { providers } });
  expect(await problems(home)).toEqual(like(/LOCAL_KEY is not set/));
  vi.stubEnv("LOCAL_KEY", "bad");
  expect(await problems(home)).toEqual(like(/refused the key/));
  vi.stubEnv("LOCAL_KEY", "good");
  expect([await problems(home), seen]).toEqual([[], ["GET /v1/models", "GET /v1/models"]]);
  await once(server.close(), "close");
  expect(await problems(home)).toEqual(like(/does not answer/));
});

describeWith(agentClisInstalled, HOW_TO_GET_AGENT_CLIS, "with a real CLI", () => {
  it.each(["claude", "codex"])("sees whether %s is logged in, and sends no request", async (cli) => {
    const server = await listen(() => 500);
    symlinkSync(process.execPath, join(bin, "node"));
    const { provider, env } = agentCli(cli, server, scratch("user"));
    const keyless = Object.entries(env).filter(([name]) => !/KEY|TOKEN/.test(name));
    const { home } = await healthyCrew({
      settings: { providers: [{ ...provider, env: keyless.map(([name]) => name) }] },
    });
    for (const [name, value] of keyless) vi.stubEnv(name, value);
    expect(await problems(home)).toEqual(like(/^fail provider.* \d+\.\d+\.\d+ is not logged in\. Run `/));
    writeFiles(env.HOME, {
      ".codex/auth.json": JSON.stringify({ OPENAI_API_KEY: MADE_UP_KEY }),
      ".claude/.credentials.json": JSON.stringify({
        claudeAiOauth: { accessToken: MADE_UP_KEY, expiresAt: Date.now() + 86_400_000, scopes: ["user:inference"] },
      }),
    });
    expect([await problems(home), server.seen]).toEqual([[], []]);
  });
});
