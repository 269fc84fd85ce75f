import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { ProcessScope } from "../../src/system/process-scope.js";
import { configFor, contextFor, met } from "../standalone/fixture.js";
import { design, review, says, summary, TICK } from "../steps/spec/replies.js";
import { makeCrew } from "../support/crew.js";
import { scratch, writeFiles } from "../support/scratch.js";

export const BUILD = `echo tab > nav.txt; ${TICK}\n${says(summary())}`;
export const CONTEXT = ["--context", ".specrails/context.json"];
export const RUN = ["run", ...CONTEXT, "--config", ".specrails/agent-runtime.json", "--change", "keyboard-navigation"];

export async function standalone({ agent, config, env, files } = {}) {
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
