import type { Launcher } from "../dispatch/launcher.js";
import { processLauncher } from "../dispatch/process-launcher.js";
import { SpareWorker } from "../dispatch/worker-process.js";
import type { Crew } from "../worker/crew.js";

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
  return { ...processLauncher(kept), close: async () => kept?.dismiss() };
}
