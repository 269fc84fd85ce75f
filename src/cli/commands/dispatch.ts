import { CrewError } from "../../system/errors.js";
import type { CommandContext } from "../context.js";
import type { TickFlags } from "./tick.js";

export async function dispatch(context: CommandContext, options: TickFlags & { tick?: boolean; port?: number }) {
  if (options.tick) return (await import("./tick.js")).tickOnce(context, options);
  // Above all, a dry run must never turn into a daemon that starts things.
  const flag = (options.dryRun && "--dry-run") || (options.wait && "--wait") || (options.json && "--json");
  if (flag) throw new CrewError(`${flag} goes with --tick: dispatch --tick ${flag}`);
  return (await import("./daemon.js")).runDaemon(context.home, options.port);
}
