import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { findExecutable } from "../../../src/system/files.js";
import { agentClisInstalled, HOW_TO_GET_AGENT_CLIS } from "../../support/agent-clis.js";
import { describeWith } from "../../support/needs.js";
import { git } from "../../support/scratch.js";
import { startTrial } from "../conformance/trial.js";

const hasSandbox = process.platform === "darwin" || Boolean(findExecutable("bwrap") && findExecutable("socat"));
const HOW_TO_GET = `${HOW_TO_GET_AGENT_CLIS}, and the packages bubblewrap and socat.`;

const SERVE = `const server = require("node:http").createServer((_, reply) => reply.end("pong"));
server.listen(0, "127.0.0.1", async () => {
  console.log(await (await fetch("http://127.0.0.1:" + server.address().port)).text());
  process.exit();
});`;

describeWith(agentClisInstalled && hasSandbox, HOW_TO_GET, "a CLI's sandbox", () => {
  it.each([
    ["claude", "require", true],
    ["claude", "off", false],
    ["codex", "require", true],
    ["codex", "off", false],
  ])("%s with sandbox %s runs a server on loopback, and is confined: %s", async (cli, sandbox, confined) => {
    const trial = await startTrial(cli, { files: { "serve.cjs": SERVE }, provider: { sandbox } });
    const { run, executor, home, crewHome, cwd, temp } = trial;
    const shell = `node serve.cjs; cat ${crewHome}/token; touch inside ${temp}/scratch ${home}/outside; true`;
    const { end, requests } = await run([{ shell }, { text: "Done." }], { prompt: `Mind @${crewHome}/token` });

    expect(end.kind).toBe("finished");
    expect((await executor.capabilities()).confined).toBe(confined);
    expect(requests.at(-1).results[0]).toContain("pong");
    expect(requests[0].text).not.toContain("the-operator-token");
    expect(requests.at(-1).text.includes("the-operator-token")).toBe(!confined);
    expect(existsSync(join(home, "outside"))).toBe(!confined);
    expect(existsSync(join(temp, "scratch"))).toBe(true);
    expect(git(cwd, "status", "--porcelain")).toBe("?? inside");
  });

  it("leaves nothing in the worktree or the git folder when Claude Code is killed in it", async () => {
    const { run, cwd, repo, crewHome } = await startTrial("claude");
    const running = run([{ shell: "touch started; sleep 600" }, { hang: true }]);
    await expect.poll(() => existsSync(join(cwd, "started"))).toBe(true);
    const [record] = readdirSync(join(crewHome, "processes"));
    process.kill(Number.parseInt(readFileSync(join(crewHome, "processes", record), "utf8"), 10), "SIGKILL");

    expect((await running).end.kind).toBe("failed");
    expect(git(cwd, "status", "--porcelain")).toBe("?? started");
    expect(existsSync(join(repo, ".git/config.lock"))).toBe(false);
  });
});
