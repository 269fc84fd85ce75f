// A real board, repository and engine in this process. Only the agents are scripted.
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { createEngine } from "../../../src/app/engine.js";
import { makeRepo, scratch, writeFiles } from "../../support/scratch.js";
import { DISCOVERY, FILES, INTAKE, PLAN } from "./replies.js";

export function builds(files = { "src/cart.js": "export const off = 10;\n" }, report = "Built.\nVERDICT: PASS") {
  return ({ cwd }) => {
    writeFiles(cwd, files);
    return `NO_CHANGES: in case an earlier round did it all\n${report}`;
  };
}

const USUAL = {
  Intake: INTAKE,
  Discovery: DISCOVERY,
  Planning: { plan: PLAN },
  Build: builds(),
  Assure: "Sound.\nVERDICT: PASS",
};

/** `agent` has a reply by step: a value, a function of the request, or a list of those whose last one repeats. */
export async function startGated({ agent, project, task, repo = makeRepo(FILES), config } = {}) {
  const home = join(scratch("home"), "crew");
  const requests = [];
  const calls = (step) => requests.filter((request) => request.step === step);
  const scripted = {
    async execute(request) {
      requests.push(request);
      const script = [{ ...USUAL, ...agent }[request.step]].flat();
      const turn = script[calls(request.step).length - 1] ?? script.at(-1);
      const reply = typeof turn === "function" ? await turn(request) : turn;
      const report = typeof reply === "string" ? reply : JSON.stringify(reply);
      return { end: { kind: "finished", report }, usage: { inputTokens: 1, outputTokens: 1, costUsd: 0 } };
    },
  };
  const settings = { agents: { default: { provider: "scripted" } }, minFreeDiskMb: 0 };
  const open = () => createEngine({ home, settings, executors: { scripted } });
  let engine = await open();
  onTestFinished(() => engine.close());

  const call = (name, input) => engine.api.call(name, input);
  await call("createproject", { id: "shop", repo_path: repo, ...project });
  for (const [key, value] of Object.entries({ retryBackoffSeconds: 0, ...config })) {
    await call("updateconfig", { key, value: String(value) });
  }
  const filed = { title: "Take 10% off", project: "shop", workflow: "gated", filed_by: "human", ...task };
  const { id } = (await call("createtask", filed)).task;

  const gated = {
    ...{ id, home, repo, calls, call },
    worktree: join(repo, ".worktrees", id),
    get: () => engine.state(id),
    task: async () => (await gated.get()).task,
    run: async (options) => (await engine.run(id, options)).task,
    async restart() {
      await engine.close();
      engine = await open();
    },
    async reply(decision, text) {
      const { pending } = await gated.task();
      return (await call("answertask", { id, request_id: pending?.id ?? "none", decision, text })).task;
    },
    /** Runs to each request and answers it, then runs on. An answer is a decision, or `[decision, text]`. */
    async through(...answers) {
      for (const answer of answers) {
        await gated.run();
        await gated.reply(...[answer].flat());
      }
      return gated.run();
    },
    events: async (type) => (await gated.get()).events.filter((e) => e.type === type).map(({ message }) => message),
    edges: () => gated.events("state.transition"),
    receipts: async (kind) => (await gated.get()).sessions.flatMap((s) => s.receipts).filter((r) => r.kind === kind),
    last: async (step) => (await gated.get()).sessions.findLast((session) => session.step === step),
  };
  return gated;
}
