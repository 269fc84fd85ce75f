import type { Command } from "commander";
import { examples, GROUPS, lazily, repeated } from "./define.js";

export function register(program: Command): void {
  program
    .command("plan")
    .helpGroup(GROUPS.follow)
    .description("Show a gated task's whole plan, and its card")
    .argument("<task>", "any unique start of the task's id")
    .option("--json", "print the contract as JSON")
    .action(lazily(() => import("../commands/profile/plan.js"), "showPlan"));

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
    .action(lazily(() => import("../commands/profile/init.js"), "initProfile"));
  profile
    .command("show")
    .description("Show the profile, and whether it is in use")
    .option("-p, --project <id>", "the project, if it is not implied")
    .option("--json", "print it as JSON")
    .action(lazily(() => import("../commands/profile/show.js"), "showProfile"));
}
