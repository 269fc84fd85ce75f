// Has a build work on some tasks, and stop with each in another state. Each task's title names its state.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const says = (reply) => `cat <<'JSON'\n${JSON.stringify(reply)}\nJSON`;
const SCORES = ["type_correctness", "pattern_adherence", "test_coverage", "security", "architectural_alignment"];

/** Shell by `STEP/TITLE`. The first pattern that matches is run. */
const AGENT = {
  "Build/parked": 'echo "first try" > parked.txt; echo "It will not build."; exit 1',
  "Build/half-built": 'echo "first half" > half.txt; echo "edited" >> README.md; stop',
  "Write/conflicted": `if [ -e "$ROOT/sent" ]; then stop; fi; touch "$ROOT/sent"; echo ours > shared.md
    echo theirs > "$ROOT/shop/shared.md"; git -C "$ROOT/shop" commit -qam "Change the same line"; pass`,
  "Review/obstructed": 'echo "in the way" > "$ROOT/dirty/obstructed.txt"; pass',
  "Architect/*": says({
    ...{ proposal: "Keys reach nothing.", design: "Add nav.txt.", tasks: ["Add nav.txt"], confidence: "high" },
    ...{ assumptions: [], question: null, checks: [] },
    specs: [{ name: "navigation", content: "# Navigation\n\n### Requirement: Keyboard\nTab SHALL move on." }],
  }),
  "Develop/*": `echo tab > nav.txt; for f in openspec/changes/*/tasks.md; do t=$(sed 's/\\[ \\]/[x]/' $f); echo "$t" > $f; done
    ${says({ summary: "Added nav.txt.", files: ["nav.txt"], commitMessage: "feat: keyboard navigation" })}`,
  "Review/spec*": says({
    criteria: [{ specId: "task", criterionIndex: 0, status: "met", evidence: ["nav.txt:1 has it"], exception: null }],
    ...{ findings: [], designFindings: [], inspections: [], score: 90, summary: "Sound.", approved: true },
    aspects: Object.fromEntries(SCORES.map((name) => [name, 90])),
  }),
  "Intake/*": says({
    ...{
      objective: "Shoppers get 10% off.",
      success: ["The total is lower."],
      risk: "low",
      risk_reason: "It is small.",
    },
    targets: [{ id: "code", question: "Where is the discount?" }],
  }),
  "Discovery/*": says({
    evidence: [{ id: "E1", target: "code", fact: "Nothing sets one.", sources: ["README.md"] }],
    targets: [{ id: "code", status: "resolved", note: "" }],
    ...{ sufficient: true, recommendation: { profile: "quick", reason: "One file." } },
  }),
  "Planning/*": says({
    plan: {
      ...{
        approach: "Add the file.",
        scope: ["off.txt"],
        risks: [{ risk: "Carts change.", control: "None are kept." }],
      },
      criteria: [{ id: "C1", text: "The discount is 10.", meets: ["S1"] }],
      tasks: [{ id: "T1", work: "Write off.txt.", criteria: ["C1"], evidence: ["E1"] }],
      operations: [{ id: "V1", kind: "command", action: "grep -q 10 off.txt", criteria: ["C1"] }],
    },
  }),
  "Build/gated*": 'echo 10 > off.txt; echo "commit_message: Take 10% off"; pass',
  "Build/*|Write/*": 'echo "$TITLE" > "$TITLE.txt"; echo "commit_message: Add $TITLE.txt"; pass',
  "*": 'echo "Looks right."; pass',
};

const agentScript = (root) => `ROOT='${root}'
TITLE=$(cat "$ROOT/titles/$CREW_TASK_ID"); cat > /dev/null
pass() { echo "VERDICT: PASS"; }
stop() { echo $$ > "$ROOT/pid"; mv "$ROOT/pid" "$ROOT/stopped"; exec sleep 600; }
case "$CREW_STEP/$TITLE" in
${Object.entries(AGENT)
  .map(([pattern, script]) => `${pattern})\n${script}\n;;`)
  .join("\n")}
esac
`;

/** All that a board says of what it stores, as `[action, input, reply]`. */
async function readBoard(api, tasks) {
  const calls = [["getconfig", {}], ["listprojects", {}], ...tasks.map((id) => ["gettask", { id }])];
  return Promise.all(calls.map(async ([action, input]) => [action, input, await api.call(action, input)]));
}

/** Fills `root` with `home` and a repository for each project, and returns the board's replies. */
export async function writeHome(checkout, root) {
  const home = join(root, "home");
  for (const folder of [home, join(root, "titles")]) mkdirSync(folder);
  writeFileSync(join(root, "agent.sh"), agentScript(root));
  const providers = [{ id: "scripted", kind: "command", command: "/bin/sh", args: [join(root, "agent.sh")] }];
  const settings = { providers, minFreeDiskMb: 0, port: 0, approvalBeforeArchive: true };
  writeFileSync(join(home, "crew.json"), JSON.stringify(settings));
  const { createEngine } = await import(pathToFileURL(join(checkout, "dist/index.js")).href);
  const { api, state, close } = await createEngine({ home });
  const tasks = [];

  async function project(id, fields) {
    const cwd = join(root, id);
    execFileSync("git", ["init", "-qb", "main", "--template=", cwd]);
    for (const name of ["README.md", "shared.md"]) writeFileSync(join(cwd, name), "start\n");
    for (const args of [
      ["add", "."],
      ["commit", "-qm", "Start"],
    ])
      execFileSync("git", args, { cwd });
    await api.call("createproject", { id, repo_path: cwd, checks: ["test -f README.md"], simultaneity: 5, ...fields });
  }
  async function add(title, project, workflow, fields) {
    const { task } = await api.call("createtask", { title, project, workflow, filed_by: "human", ...fields });
    writeFileSync(join(root, "titles", task.id), title);
    tasks.push(task.id);
    return task.id;
  }
  const crew = (...args) =>
    once(spawn(process.execPath, [join(checkout, "dist/crew.js"), "--home", home, ...args]), "close");
  const tick = () => crew("dispatch", "--tick", "--wait");
  async function answer(id, ...args) {
    await tick();
    await crew(args[0], id, ...args.slice(1));
  }
  /** Starts one tick, and resolves once the task's agent has stopped, to a function that kills it and its worker. */
  async function stopped(id) {
    await crew("dispatch", "--tick");
    while (!existsSync(join(root, "stopped"))) await sleep(50);
    const pids = [(await state(id)).sessions.at(-1).worker.pid, Number(readFileSync(join(root, "stopped"), "utf8"))];
    rmSync(join(root, "stopped"));
    return () => pids.map((pid) => process.kill(pid, "SIGKILL"));
  }

  const config = { retryBackoffSeconds: "0", maxConsecutiveFailures: "2", taskBudgetUsd: "12.50" };
  for (const [key, value] of Object.entries(config)) await api.call("updateconfig", { key, value });
  for (const id of ["shop", "dirty", "spec", "planned", "assured"]) await project(id);
  await project("careful", { approve_landing: true });

  await add("done", "shop", "chore", {
    description: "It's finished.",
    brief: "A brief.\n",
    acceptance: ["It is there."],
  });
  await tick();
  const parked = await add("parked", "shop", "chore");
  await add("blocked", "shop", "docs", { deps: [parked] });
  await add("awaiting-approval", "careful", "docs");
  await add("spec-before-archive", "spec", "spec", { description: "Tab moves on." });
  await add("obstructed", "dirty", "docs");
  await answer(await add("gated-planned", "planned", "gated"), "answer", "quick");
  const assured = await add("gated-assured", "assured", "gated");
  await answer(assured, "answer", "quick");
  await answer(assured, "approve");
  await tick();
  // Both die at the end, or the second one's tick would recover the first.
  const kills = [
    await stopped(await add("conflicted", "shop", "docs")),
    await stopped(await add("half-built", "shop", "chore")),
  ];
  for (const kill of kills) kill();

  const replies = await readBoard(api, tasks);
  await close();
  // Transcripts hold every prompt, so only the last task's is kept.
  const transcripts = tasks.slice(0, -1).map((id) => `home/task-evidence/${id}/transcript.jsonl`);
  for (const name of ["agent.sh", "titles", "sent", ...transcripts])
    rmSync(join(root, name), { recursive: true, force: true });
  return replies;
}
