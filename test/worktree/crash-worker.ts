// Takes one task as far as it can, the way a worker does. The crash test bundles it, runs it and lets it be killed.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openRepository } from "../../src/landing/repository.js";
import { runCommand } from "../../src/system/command.js";
import { childEnvironment } from "../../src/system/environment.js";
import { ProcessScope } from "../../src/system/process-scope.js";

const [project, taskId, state] = process.argv.slice(2);
const scope = new ProcessScope(join(state, "scope"));
const limits = { scope, timeoutMs: 120_000 };
const run = (command, cwd) => runCommand(command, { ...limits, cwd, env: childEnvironment() });
const repository = openRepository(JSON.parse(project), { ...limits, env: {}, run, warn() {}, addSecrets() {} });
const intents = join(state, "intents");

function expectKind(outcome, ...kinds) {
  if (!kinds.includes(outcome.kind)) throw new Error(JSON.stringify(outcome));
  return outcome;
}

async function buildAndLand() {
  const { worktree } = expectKind(await repository.prepare(taskId), "ready");
  if (!existsSync(join(state, "edited"))) {
    writeFileSync(join(worktree.path, "shared.txt"), "task\n");
    writeFileSync(join(worktree.path, `${taskId}.txt`), "work\n");
    expectKind({ kind: (await run(`sh ${state}/meanwhile`, state)).ok }, true);
    writeFileSync(join(state, "edited"), "");
  }
  const shared = join(worktree.path, "shared.txt");
  if (readFileSync(shared, "utf8").includes("<<<<<<<")) writeFileSync(shared, `resolved by ${taskId}\n`);
  expectKind(await worktree.accept("Do the work"), "committed");
  const landing = await repository.lander.land({
    taskId,
    worktree,
    message: "Land the work",
    verify: async ({ commit }) =>
      expectKind(await repository.withCheckout(taskId, commit, async () => null), "done").value,
    recordIntent: async ({ commit }) => appendFileSync(intents, `${commit}\n`),
    keepsTurn: async () => true,
  });
  if (expectKind(landing, "landed", "conflict").kind === "conflict") await buildAndLand();
}

await scope.endAll();
const recorded = existsSync(intents) ? readFileSync(intents, "utf8").trim().split("\n") : [];
if (expectKind(await repository.lander.findLanded(recorded), "known").commit === null) await buildAndLand();
expectKind(await repository.cleanup(taskId), "removed", "absent");
