import { type Command, Option } from "commander";
import { examples, GROUPS, JSON_FLAG, lazily, TASK_ARGUMENT, wholeNumber } from "./define.js";

export function portOption(): Option {
  const description = 'the board\'s port; 0 picks a free one (default: "port" in crew.json, else 7420)';
  return new Option("--port <number>", description).argParser(wholeNumber(0, 65_535));
}

export function slotsOption(): Option {
  const description = "how many tasks the host runs at a time (default: maxWorkers in crew.json, else 8)";
  return new Option("--slots <number>", description).argParser(wholeNumber(1, 1000));
}

export function queueOption(): Option {
  return new Option("--queue <name>", "the queue that the host serves (default: crew)");
}

export function register(program: Command): void {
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
}

function registerWorktree(worktree: Command): void {
  const lifecycle = () => import("../commands/worktree/lifecycle.js");
  const overview = () => import("../commands/worktree/overview.js");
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
    .action(lazily(() => import("../commands/diff.js"), "diff"));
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
  const load = () => import("../commands/token.js");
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
