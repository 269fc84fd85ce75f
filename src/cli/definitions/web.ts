import type { Command } from "commander";
import { examples, GROUPS, JSON_FLAG, lazily, wholeNumber } from "./define.js";

export function register(program: Command): void {
  program
    .command("open")
    .helpGroup(GROUPS.follow)
    .description("open the web board, with a link that signs one browser in")
    .argument("[task]", "open this task's page: any unique start of its id")
    .option("--print", "only print the link")
    .option(
      "--port <number>",
      "the port for the link: a forwarded one, or that of `crew serve`",
      wholeNumber(1, 65_535),
    )
    .option(...JSON_FLAG)
    .addHelpText("after", examples("crew open", "crew open 3f2a", "crew open --print --port 8000"))
    .action(lazily(() => import("../commands/open.js"), "open"));
}
