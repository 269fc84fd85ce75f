import { Runs } from "../../hosts/temporal/launcher.js";
import { temporalError } from "../../hosts/temporal/sdk.js";
import type { Home } from "../../settings/home.js";
import type { TemporalSettings } from "../../settings/hosts.js";
import { type Finding, ok } from "./finding.js";

/** Asks for a run that does not exist, which takes the SDK, the server, the key and standalone activities. */
export async function checkTemporal(home: Home, settings: TemporalSettings): Promise<Finding> {
  const runs = new Runs(home, settings);
  try {
    await runs.look("doctor");
    return ok("temporal", `${settings.address}, in the namespace ${settings.namespace}`);
  } catch (error) {
    throw temporalError(settings, error);
  } finally {
    await runs.close();
  }
}
