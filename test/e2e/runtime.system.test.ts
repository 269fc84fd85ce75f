import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { CHANGE, MAIN_SPEC, met } from "../standalone/fixture.js";
import { design, review, SPEC, summary } from "../steps/spec/replies.js";
import { agentCli, agentClisInstalled, HOW_TO_GET_AGENT_CLIS } from "../support/agent-clis.js";
import { startModelServer } from "../support/model-server.js";
import { describeWith } from "../support/needs.js";
import { RUN, standalone } from "./runtime-fixture.js";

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
