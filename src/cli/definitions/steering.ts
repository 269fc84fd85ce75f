import { type Command, Option } from "commander";
import { examples, GROUPS, JSON_FLAG, lazily, repeated, TASK_ARGUMENT } from "./define.js";
import { withTaskFields } from "./starting.js";

const DIGEST = ["--digest <digest>", "only if the request's digest still starts with this"] as const;

export function register(program: Command): void {
  const command = (name: string, description: string) =>
    program
      .command(name)
      .helpGroup(GROUPS.steer)
      .description(description)
      .option(...JSON_FLAG);
  const onTask = (name: string, description: string) => command(name, description).argument(...TASK_ARGUMENT);
  const answers = () => import("../commands/answer.js");

  command("inbox", "list all that waits for you")
    .option("--project <id>", "only this project's")
    .action(lazily(() => import("../commands/inbox.js"), "inbox"));

  onTask("answer", "answer a task's question")
    .argument("[answer...]", "your answer, or one of the request's options (default: show the request)")
    .option("-m, --message <text>", "text to go with an option")
    .addOption(new Option("--file <file>", "that text, from a file or from - (stdin)").conflicts("message"))
    .option(...DIGEST)
    .addHelpText(
      "after",
      examples('crew answer 3f2a "Keep the old URL"', 'crew answer 3f2a change -m "Leave the API alone"'),
    )
    .action(lazily(answers, "answer"));

  onTask("approve", "approve a task's plan or landing")
    .option("-m, --message <text>", "a remark for the record")
    .option(...DIGEST)
    .addHelpText("after", examples("crew diff 3f2a", "crew approve 3f2a"))
    .action(lazily(answers, "approve"));

  onTask("reject", "refuse a task's plan or landing")
    .option("-m, --message <text>", "why; with it a landing goes back for rework, and without it the task parks")
    .option(...DIGEST)
    .addHelpText("after", examples('crew reject 3f2a -m "Do not touch the migrations"'))
    .action(lazily(answers, "reject"));

  command("retry", "queue a parked or waiting task again, now")
    .argument("<task...>", "one task or several, each by any unique start of its id")
    .option("-m, --message <advice>", "advice for its agents")
    .option("--at <step>", "start at this step, and stop any that is running")
    .addHelpText("after", examples("crew retry 3f2a", 'crew retry 3f2a --at Build -m "The fixture is in test/data"'))
    .action(lazily(() => import("../commands/retry.js"), "retry"));

  withTaskFields(onTask("edit", "change a task").option("--title <text>", "its title"))
    .option("--drop-dep <task>", "no longer wait for this task; may be repeated", repeated)
    .option("--project <id>", "move it to this project")
    .addHelpText("after", examples("crew edit 3f2a --priority high", "crew edit 3f2a --dep 9c41 --drop-dep 77be"))
    .action(lazily(() => import("../commands/add.js"), "edit"));

  onTask("park", "stop a task and hold it, with its work")
    .option("-m, --message <text>", "why")
    .action(lazily(() => import("../commands/hold.js"), "park"));

  onTask("cancel", "stop a task for good")
    .option("-m, --message <text>", "why")
    .action(lazily(() => import("../commands/hold.js"), "cancel"));

  onTask("takeover", "stop a task's agent, and get its worktree")
    .addHelpText("after", examples('cd "$(crew takeover 3f2a)"', "crew retry 3f2a --at Review"))
    .action(lazily(() => import("../commands/worktree/takeover.js"), "takeover"));

  onTask("landed", "say that a task's pushed branch is on the target")
    .argument("<commit>", "the commit on the target that has its change")
    .addHelpText("after", examples("crew landed 3f2a 9be01c4"))
    .action(lazily(() => import("../commands/landed.js"), "landed"));

  onTask("revert", "undo what a task landed, through the same checks")
    .option("-m, --message <text>", "why")
    .action(lazily(() => import("../commands/revert.js"), "revert"));

  command("pause", "let running steps finish, and start no more")
    .argument("[project]", "default: the one that you are in, or the only one")
    .option("--all", "every project")
    .option("--wait", "stay until no step is running")
    .addHelpText("after", examples("crew pause shop", "crew pause --all --wait"))
    .action(lazily(() => import("../commands/pause.js"), "pause"));

  command("resume", "end a project's pause, or a provider's")
    .argument("[project]", "default: the one that you are in, or the only one")
    .option("--all", "every project")
    .addOption(new Option("--provider <id>", "try this provider again now").conflicts("all"))
    .addHelpText("after", examples("crew resume shop", "crew resume --provider claude"))
    .action(lazily(() => import("../commands/pause.js"), "resume"));
}
