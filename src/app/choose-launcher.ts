import type { Launcher } from "../dispatch/launcher.js";
import { processLauncher, SpareWorker } from "../dispatch/process-launcher.js";
import { hostRules } from "../hosts/routing.js";
import type { Crew } from "../task/crew.js";

/** The launcher that the settings name. A daemon's local one keeps a `spare` worker. */
export async function chooseLauncher(
  { home, settings }: Pick<Crew, "home" | "settings">,
  { spare = false } = {},
): Promise<Launcher> {
  if (settings.launcher.kind === "temporal") {
    const { TemporalLauncher } = await import("../hosts/temporal/launcher.js");
    return new TemporalLauncher(home, settings.launcher);
  }
  const kept = spare ? new SpareWorker(home) : undefined;
  return { ...processLauncher(kept), hosts: hostRules, close: async () => kept?.dismiss() };
}
