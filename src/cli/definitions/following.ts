import { type Command, Option } from "commander";
import { examples, GROUPS, JSON_FLAG, lazily, TASK_ARGUMENT } from "./define.js";

const STATUSES = ["queued", "blocked", "running", "waiting", "needs_input", "parked", "cancelled", "done"];
const PROJECT_FILTER = ["--project <id>", "only this project's"] as const;

export function register(program: Command): void {
  const command = (name: string, description: string) =>
    program
      .command(name)
      .helpGroup(GROUPS.follow)
      .description(description)
      .option(...JSON_FLAG);

  command("status", "show the daemon, queue, providers and spend").action(
    lazily(() => import("../commands/status.js"), "status"),
  );

  command("list", "list the open tasks, and the latest that are done")
    .alias("ls")
    .option("-a, --all", "every task, as with --json")
    .addOption(new Option("--status <status>", "only tasks with this status").choices(STATUSES))
    .option(...PROJECT_FILTER)
    .addHelpText("after", examples("crew list", "crew list --status parked --project shop"))
    .action(lazily(() => import("../commands/list.js"), "list"));

  command("show", "show a task's steps, reports, receipts and cost")
    .argument(...TASK_ARGUMENT)
    .option("--full", "every attempt's report and every event, uncut")
    .action(lazily(() => import("../commands/show.js"), "show"));

  command("why", "say why a task waits, and what unblocks it")
    .argument("[task]", "the start of its id (default: every open or parked task)")
    .action(lazily(() => import("../commands/why.js"), "why"));

  command("logs", "show what a task's agents and commands did")
    .argument(...TASK_ARGUMENT)
    .option("-f, --follow", "go on until the task is done or waits for you")
    .option("--step <name>", "only this step")
    .option("--full", "with the prompts, and tool calls uncut")
    .addHelpText("after", examples("crew logs 3f2a -f", "crew logs 3f2a --step Review --full"))
    .action(lazily(() => import("../commands/logs.js"), "logs"));

  command("diff", "show a task's work so far, or what it landed")
    .argument(...TASK_ARGUMENT)
    .option("--stat", "only the files")
    .option("--landed", "what it has landed, even if it has newer work")
    .addHelpText("after", examples("crew diff 3f2a --stat", "crew diff 3f2a | git apply"))
    .action(lazily(() => import("../commands/diff.js"), "diff"));

  command("costs", "break down what the agents have cost")
    .addOption(
      new Option("--by <grouping>", "a row for each")
        .choices(["day", "project", "task", "role", "provider"])
        .default("day"),
    )
    .option("--since <day>", "from this day on: YYYY-MM-DD, today, yesterday, or such as 7d")
    .option("--until <day>", "up to and including this day")
    .option(...PROJECT_FILTER)
    .addOption(new Option("--csv", "print CSV").conflicts("json"))
    .addHelpText("after", examples("crew costs --since 7d", "crew costs --by task --csv > costs.csv"))
    .action(lazily(() => import("../commands/costs.js"), "costs"));
}
