import type { CommandContext } from "../context.js";
import { printJson } from "../output/output.js";
import { showStatus } from "../output/status.js";

export async function status(context: CommandContext, options: { json?: boolean }): Promise<void> {
  const found = await context.ask("getstatus", {});
  if (options.json) printJson(found);
  else showStatus(found, context.remoteUrl ?? context.home.root);
}
