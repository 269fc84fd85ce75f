import { type Command, Option } from "commander";
import { examples, GROUPS, JSON_FLAG, lazily, repeated, TASK_ARGUMENT, wholeNumber } from "./define.js";

export function portOption(): Option {
  const description = 'the board\'s port; 0 picks a free one (default: "port" in crew.json, else 7420)';
  return new Option("--port <number>", description).argParser(wholeNumber(0, 65_535));
}

function slotsOption(): Option {
  const description = "how many tasks the host runs at a time (default: maxWorkers in crew.json, else 8)";
  return new Option("--slots <number>", description).argParser(wholeNumber(1, 1000));
}

function queueOption(): Option {
  return new Option("--queue <name>", "the queue that the host serves (default: crew)");
}

export function registerOperating(program: Command): void {
  const command = (name: string, description: string) =>
    program.command(name).helpGroup(GROUPS.operate).description(description);

  command("updateconfig", "set a cap, a budget, the schedule or journeys")
    .argument("<key>", "the config key; or the action's input as JSON, or - for that from stdin")
    .argument("[value]", 'its value; - reads stdin, and "" restores the default')
    .option("--file <file>", "read the value from this file")
    .addHelpText(
      "after",
      examples(
        "crew updateconfig dailyBudgetUsd 20",
        "crew updateconfig playtest.shop.journeys --file journeys.md",
        "crew getconfig",
      ),
    )
    .action(lazily(() => import("../commands/action.js"), "updateConfig"));

  command("workflows", "list the workflows and their steps")
    .option(...JSON_FLAG)
    .action(lazily(() => import("../commands/init.js"), "workflows"));

  registerWorktree(command("worktree", "work the tasks' worktrees by hand"));
  registerToken(command("token", "manage access to the board"));

  command("serve", "serve the board alone, with no dispatcher")
    .addOption(portOption())
    .action(lazily(() => import("../commands/serve.js"), "serve"));

  command("worker", "join this machine as a host, and take runs from Temporal")
    .addOption(slotsOption())
    .addOption(queueOption())
    .addHelpText("after", examples("crew worker --slots 4", "crew worker --slots 2 --queue macos"))
    .action(lazily(() => import("../commands/worker.js"), "worker"));

  command("actions", "list the API's actions, each a command too")
    .addHelpText(
      "after",
      examples("crew getstate", `crew listtasks '{"state": "parked"}'`, "crew createtask - < task.json"),
    )
    .action(lazily(() => import("../commands/action.js"), "listActions"));

  registerMaintenance(program);
  registerNotify(program);
}

export function registerMore(program: Command): void {
  program
    .command("mcp")
    .helpGroup(GROUPS.more)
    .description("let your own assistant file and inspect tasks, over MCP on stdio")
    .addHelpText("after", examples("claude mcp add crew -- crew mcp"))
    .action(lazily(() => import("../commands/mcp.js"), "mcp"));
  registerRuntime(program);
  registerProfile(program);
}

function registerWorktree(worktree: Command): void {
  const lifecycle = () => import("../commands/worktree.js");
  const overview = () => import("../commands/worktree.js");
  const command = (name: string, description: string) =>
    worktree
      .command(name)
      .description(description)
      .option(...JSON_FLAG);
  const onTask = (name: string, description: string) => command(name, description).argument(...TASK_ARGUMENT);
  const onProjects = (name: string, description: string) =>
    command(name, description).option("--project <id>", "only this project's");

  onTask("prepare", "make or repair a task's worktree, and print its path").action(lazily(lifecycle, "prepare"));
  onTask("inspect", "show a task's work so far, as `crew diff` does")
    .option("--stat", "only the files")
    .action(lazily(() => import("../commands/inspect.js"), "diff"));
  onTask("status", "show a worktree's branch, edits and problems").action(lazily(overview, "status"));
  onTask("integrate", "land it now: you stand in for Review, and the checks still hold").action(
    lazily(lifecycle, "integrate"),
  );
  onTask("cleanup", "rescue what has not landed, and remove the worktree").action(lazily(lifecycle, "cleanup"));
  onProjects("list", "list the worktrees that Crew owns").action(lazily(overview, "list"));
  onProjects("sweep", "clear what finished tasks left behind").action(lazily(overview, "sweep"));
  onProjects("rescued", "list the work that Crew saved, and how to get it back")
    .argument("[task]", "the start of a task's id")
    .action(lazily(overview, "rescued"));
}

function registerToken(token: Command): void {
  const load = () => import("../commands/access.js");
  const command = (name: string, description: string) =>
    token
      .command(name)
      .description(description)
      .option(...JSON_FLAG);
  command("create <name>", "make a token, and print its secret once")
    .addOption(
      new Option("--scope <scope>", "what it may do")
        .choices(["operator", "worker", "provenance", "metrics"])
        .default("operator"),
    )
    .option("--project <id>", "hold a provenance token to this project")
    .addHelpText(
      "after",
      examples("crew token create laptop", "crew token create deploy --scope provenance --project shop"),
    )
    .action(lazily(load, "create"));
  command("list", "list the tokens").action(lazily(load, "list"));
  command("revoke <name>", "revoke a token at once").action(lazily(load, "revoke"));
}

function registerMaintenance(program: Command): void {
  const command = (name: string, description: string) =>
    program.command(name).helpGroup(GROUPS.operate).description(description);
  command("doctor", "check what would fail unattended, and say how to mend it")
    .option("--here", "check only this shell's environment, and not the service's")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("crew doctor"))
    .action(lazily(() => import("../commands/maintenance.js"), "doctor"));
  registerService(command("service", "run Crew under systemd or launchd"));
  registerRelease(command("release", "deploy a version of Crew to this home, or roll it back"));

  const storage = () => import("../commands/maintenance.js");
  command("backup", "copy the board, also while it is in use")
    .argument("[path]", "a new file, or a folder (default: backups/ in the home)")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("crew backup", "crew backup /mnt/backups/"))
    .action(lazily(storage, "backup"));
  command("restore", "replace the board with a backup, keeping a copy of it")
    .argument("<file>", "a backup")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("crew pause --wait && crew restore board-monday.db"))
    .action(lazily(storage, "restore"));
}

function registerService(service: Command): void {
  const load = () => import("../commands/service.js");
  service.addHelpText(
    "after",
    examples(
      "crew service install",
      "crew service install --print",
      "crew service install --worker --slots 4",
      "crew service logs -f",
    ),
  );
  service
    .command("install")
    .description("write the unit, with this shell's PATH and variables, and start it")
    .option("--print", "show the unit, and install nothing")
    .option("--timer", "run `dispatch --tick` on a timer, in place of the daemon")
    .option("--every <seconds>", "the timer's interval (default: 180)", wholeNumber(10, 86_400))
    .option("--worker", "run `crew worker`, in place of the daemon")
    .addOption(slotsOption().implies({ worker: true }))
    .addOption(queueOption().implies({ worker: true }))
    .option("--system", "a system unit that runs as you, in place of a user unit")
    .option("--systemd", "a systemd unit (the default on Linux)")
    .option("--launchd", "a launchd agent (the default on macOS)")
    .option("--dir <folder>", "where the unit goes, if not in the usual place")
    .action(lazily(load, "install"));
  service.command("uninstall").description("stop it and remove the unit").action(lazily(load, "uninstall"));
  service.command("start").description("start it").action(lazily(load, "start"));
  service.command("stop").description("stop it; workers go on").action(lazily(load, "stop"));
  service.command("restart").description("restart it; workers go on").action(lazily(load, "restart"));
  service
    .command("status")
    .description("say whether it runs; exits 1 if not")
    .option(...JSON_FLAG)
    .action(lazily(load, "status"));
  service
    .command("logs")
    .description("show what it has printed")
    .option("-f, --follow", "keep showing new lines")
    .option("-n, --lines <count>", "how many lines", wholeNumber(0, 1_000_000), 100)
    .action(lazily(load, "logs"));
}

function registerRelease(release: Command): void {
  const load = () => import("../commands/release.js");
  const command = (name: string, description: string) =>
    release
      .command(name)
      .description(description)
      .option(...JSON_FLAG);
  release.addHelpText("after", examples("crew release deploy ~/code/crew", "crew release rollback"));
  command("deploy", "stage a release, try it, and make it the active one")
    .argument("<source>", "a checkout, an installed package, or a tarball")
    .action(lazily(load, "deploy"));
  command("rollback", "go back to the release that was active before")
    .argument("[release]", "another release, by any unique prefix")
    .action(lazily(load, "rollback"));
  command("list", "list the releases, newest first").action(lazily(load, "list"));
  command("current", "name the active release; exits 1 if there is none").action(lazily(load, "current"));
  // A deploy asks this of the release that it has staged.
  release.command("registry", { hidden: true }).action(lazily(load, "registry"));
}

function registerNotify(program: Command): void {
  const notify = program
    .command("notify")
    .helpGroup(GROUPS.operate)
    .description("try the receivers of notifications, and see what they are owed");
  notify
    .command("test [id]")
    .description("send a test message to each receiver in crew.json, or to one")
    .option(...JSON_FLAG)
    .action(lazily(() => import("../commands/notify.js"), "test"));
  notify
    .command("list")
    .description("list the receivers, with what each is owed and why it fails")
    .option(...JSON_FLAG)
    .action(lazily(() => import("../commands/notify.js"), "list"));
}

const CONTEXT = ["--context <file>", "the run's id, repositories and specs, as JSON"] as const;
const CONFIG = ["--config <file>", "its providers, roles, limits and checks, as JSON"] as const;
const CHANGE = ["--change <name>", "a new kebab-case name for the change"] as const;

function registerRuntime(program: Command): void {
  const load = () => import("../commands/runtime.js");
  const runtime = program
    .command("runtime")
    .helpGroup(GROUPS.more)
    .description("take one change from design to archive in your own checkouts, with no daemon")
    .addHelpText(
      "after",
      examples(
        "crew runtime run --context context.json --config agent-runtime.json --change keyboard-navigation",
        'crew runtime resume --context context.json --answer "Keep the existing shortcuts"',
      ),
    );
  runtime.command("api").description("print the version of this interface").action(lazily(load, "api"));
  runtime.command("schema").description("print the configuration's JSON Schema").action(lazily(load, "schema"));
  runtime
    .command("validate")
    .description("check a configuration")
    .option(...CONFIG)
    .addOption(new Option("--stdin", "read the configuration from stdin").conflicts("config"))
    .action(lazily(load, "validate"));
  runtime
    .command("run")
    .description("start a run; exits 0 when archived, 2 when it waits for you, else 1")
    .requiredOption(...CONTEXT)
    .requiredOption(...CONFIG)
    .requiredOption(...CHANGE)
    .action(lazily(load, "run"));
  runtime
    .command("status")
    .description("print where a run stands")
    .requiredOption(...CONTEXT)
    .option("--compact", "leave out the history, the outputs and the context")
    .action(lazily(load, "status"));
  runtime
    .command("resume")
    .description("go on with a run, from its first step whose evidence is stale")
    .requiredOption(...CONTEXT)
    .option("--answer <text>", "answer the architect's question")
    .option("--approve <step>", "grant the approval that it waits for: archive", repeated)
    .option("--recover <step>", "let an interrupted write run again: developer or archive", repeated)
    .option("--invalidate <step>", "redo from architect, developer, verify, reviewer or archive", repeated)
    .option(CONFIG[0], "refuse unless the run began with this configuration")
    .option(CHANGE[0], "refuse unless the run began with this name")
    .action(lazily(load, "resume"));
}

function registerProfile(program: Command): void {
  const profile = program
    .command("profile")
    .helpGroup(GROUPS.more)
    .description("Record a project's conventions for every agent");
  profile
    .command("init")
    .description("Discover the conventions, ask about the rest, and publish them once you approve")
    .option("-p, --project <id>", "the project, if it is not implied")
    .option("--answer <id=text>", "answer a question of the draft; may be repeated", repeated)
    .option("--approve <digest>", "publish the draft, if this is its digest")
    .option("--fresh", "discard the draft, and discover again")
    .option("--from-file", "take .crew/profile.json as it is for the draft, and call no agent")
    .option("--json", "print the draft as JSON, and ask nothing")
    .addHelpText(
      "after",
      examples(
        "crew profile init",
        'crew profile init --answer "deps=Add no runtime dependency"',
        "crew profile init --approve 3f2a9c81d0e4",
      ),
    )
    .action(lazily(() => import("../commands/profile.js"), "initProfile"));
  profile
    .command("show")
    .description("Show the profile, and whether it is in use")
    .option("-p, --project <id>", "the project, if it is not implied")
    .option("--json", "print it as JSON")
    .action(lazily(() => import("../commands/profile.js"), "showProfile"));
}
