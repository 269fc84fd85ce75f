import type { Desk } from "../context.js";
import { printJson } from "../output/output.js";
import { showStatus } from "../output/status.js";

export async function status(desk: Desk, options: { json?: boolean }): Promise<void> {
  const found = await desk.ask("getstatus", {});
  if (options.json) printJson(found);
  else showStatus(found, desk.remoteUrl ?? desk.home.root);
}
