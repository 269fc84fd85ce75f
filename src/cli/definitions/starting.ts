import { type Command, Option } from "commander";
import { examples, GROUPS, JSON_FLAG, lazily, repeated } from "./define.js";
import { portOption } from "./operating.js";

export function register(program: Command): void {
  program
    .command("init")
    .helpGroup(GROUPS.start)
    .description("set up Crew's home, and say which agents it found")
    .option(...JSON_FLAG)
    .action(lazily(() => import("../commands/init.js"), "init"));

  registerProject(
    program.command("project").helpGroup(GROUPS.start).description("register and configure repositories"),
  );

  withTaskFields(program.command("add"))
    .helpGroup(GROUPS.start)
    .description("file a task")
    .argument("<title...>", "what to do, in a line")
    .option("--project <id>", "its project (default: the one that you are in, or the only one)")
    .option("--parked", "hold it until `crew retry`")
    .option(...JSON_FLAG)
    .addHelpText(
      "after",
      examples(
        'crew add "Fix the typo in the footer"',
        'crew add "Export orders as CSV" --brief export.md --accept "Opens in a spreadsheet"',
        'crew add "Document the export" --workflow docs --dep 3f2a',
      ),
    )
    .action(lazily(() => import("../commands/add.js"), "add"));

  program
    .command("dispatch")
    .helpGroup(GROUPS.start)
    .description("run the daemon, or with --tick one round of it")
    .addOption(portOption().conflicts("tick"))
    .option("--tick", "start what can start, and exit")
    .option("--wait", "with --tick: stay, and show progress, until the workers have ended")
    .option("--dry-run", "with --tick: show the decisions, and change nothing")
    .option("--json", "with --tick: print the report as JSON")
    .addHelpText("after", examples("dispatch", "dispatch --tick --wait", "dispatch --tick --dry-run"))
    .action(lazily(() => import("../commands/dispatch.js"), "dispatch"));
}

/** The options that `add` and `edit` share. */
export function withTaskFields(command: Command): Command {
  return command
    .option("-d, --description <text>", "more about it, up to 5,000 characters")
    .option("--brief <file>", "a long specification, from a file or from - (stdin)")
    .option("--accept <criterion>", "what must be true when it is done; may be repeated", repeated)
    .option("--workflow <name>", "its workflow, from `crew workflows`; without one, Triage chooses")
    .addOption(new Option("--priority <level>", "its place in the queue").choices(["high", "normal", "low"]))
    .addOption(
      new Option("--profile <name>", "with the gated workflow: the full plan, without being asked").choices(["plan"]),
    )
    .option("--dep <task>", "a task that must be done first; may be repeated", repeated);
}

function registerProject(project: Command): void {
  const manage = () => import("../commands/project/manage.js");
  project
    .command("add")
    .description("register a repository, and detect its branch, set-up and checks")
    .argument("[path]", "the repository, or a folder in it (default: this folder)")
    .option("--id <slug>", "the project's id (default: from the folder's name)")
    .option("--branch <name>", "where work lands (default: the repository's default branch)")
    .option("--setup <command>", "prepares a new worktree; may be repeated, or be `none`", repeated)
    .option("--check <command>", "must pass before work lands; may be repeated, or be `none`", repeated)
    .option("--push", "push finished work (default: if the branch has an upstream)")
    .option("--no-push", "land on the local branch, and never push")
    .option("--worktree-root <folder>", "where the tasks' worktrees go")
    .option("--try", "first run the set-up and checks in a throwaway checkout")
    .option("--no-try", "do not offer that")
    .option(...JSON_FLAG)
    .addHelpText(
      "after",
      examples("crew project add .", 'crew project add ~/code/shop --check "make test" --no-push --try'),
    )
    .action(lazily(() => import("../commands/project/add.js"), "add"));
  project
    .command("list")
    .description("list the projects")
    .option(...JSON_FLAG)
    .action(lazily(manage, "list"));
  project
    .command("show [id]")
    .description("show a project's fields")
    .option(...JSON_FLAG)
    .action(lazily(manage, "show"));
  project
    .command("set")
    .description("change one of a project's fields")
    .argument("<id>", "the project")
    .argument("<field>", "one that `crew project show` lists")
    .argument("<value...>", "its value, or each item of a list; `none` clears it")
    .option(...JSON_FLAG)
    .addHelpText(
      "after",
      examples(
        'crew project set shop checks "npm run lint" "npm test"',
        "crew project set shop approve_landing true",
        "crew project set shop preview none",
        `crew project set shop setup '{"command": "make", "args": ["deps"], "timeoutMs": 60000}'`,
      ),
    )
    .action(lazily(manage, "set"));
  project
    .command("remove <id>")
    .description("forget a project and its tasks; the repository is not touched")
    .option("-y, --yes", "do not ask, even if it has unfinished tasks")
    .option(...JSON_FLAG)
    .action(lazily(manage, "remove"));
}
