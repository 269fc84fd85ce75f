import type { Command } from "commander";
import { examples, GROUPS, JSON_FLAG, lazily } from "./define.js";

export function register(program: Command): void {
  program
    .command("import")
    .helpGroup(GROUPS.start)
    .description("file a backlog from a Markdown checklist, CSV or JSON")
    .argument("<file>", "the backlog, or - for stdin")
    .option("--project <id>", "its project (default: the one that you are in, or the only one)")
    .option("--parked", "hold every task until `crew retry`")
    .option("--dry-run", "show what would be filed, and file nothing")
    .option(...JSON_FLAG)
    .addHelpText(
      "after",
      examples(
        "crew import TODO.md --dry-run",
        "crew import Jira.csv --parked",
        "gh issue list --json url,title,body,labels | crew import -",
      ),
    )
    .action(lazily(() => import("../commands/import.js"), "importFile"));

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

  program
    .command("mcp")
    .helpGroup(GROUPS.more)
    .description("let your own assistant file and inspect tasks, over MCP on stdio")
    .addHelpText("after", examples("claude mcp add crew -- crew mcp"))
    .action(lazily(() => import("../commands/mcp.js"), "mcp"));
}
