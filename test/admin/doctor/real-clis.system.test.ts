import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { agentCli, agentClisInstalled, HOW_TO_GET_AGENT_CLIS, MADE_UP_KEY } from "../../support/agent-clis.js";
import { describeWith } from "../../support/needs.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { standIns } from "../stand-ins.js";
import { healthyCrew, like, listen, problems } from "./fixture.js";

describeWith(agentClisInstalled, HOW_TO_GET_AGENT_CLIS, "with a real CLI", () => {
  it.each(["claude", "codex"])("sees whether %s is logged in, and sends no request", async (cli) => {
    const { bin } = standIns();
    vi.stubEnv("PATH", bin);
    onTestFinished(() => void vi.unstubAllEnvs());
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
