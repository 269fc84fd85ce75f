import { type Command, Option } from "commander";
import { examples, GROUPS, lazily, repeated } from "./define.js";

const CONTEXT = ["--context <file>", "the run's id, repositories and specs, as JSON"] as const;
const CONFIG = ["--config <file>", "its providers, roles, limits and checks, as JSON"] as const;
const CHANGE = ["--change <name>", "a new kebab-case name for the change"] as const;

export function register(program: Command): void {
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
