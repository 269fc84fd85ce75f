import type { Command } from "commander";
import { actions } from "../../api/actions.js";
import { lazily } from "./define.js";

/** A command for each action that has none of its own. */
export function register(program: Command): void {
  const taken = program.commands.map((command) => command.name());
  for (const [name, { summary }] of Object.entries(actions).filter(([name]) => !taken.includes(name))) {
    program
      .command(name)
      .helpGroup("The API's actions:")
      .description(summary)
      .argument("[json]", "the input, or - to read it from stdin (default: {}); docs/api.md has the fields")
      .action(lazily(() => import("../commands/action.js"), "perform"));
  }
}
