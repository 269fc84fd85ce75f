import type { AgentExecutor } from "../agents/executor.js";
import { createExecutorRegistry } from "../agents/registry.js";
import type { Home } from "../settings/home.js";
import { loadSettings } from "../settings/load.js";
import { providersInUse } from "../settings/roles.js";
import type { Settings } from "../settings/schema.js";
import { digest } from "../system/digest.js";
import { CrewError, messageOf } from "../system/errors.js";
import type { Setup } from "../task/crew.js";
import { type CatalogAdditions, loadCatalog } from "../workflow/load.js";

export interface SetupAdditions extends CatalogAdditions {
  /** In place of `crew.json`. */
  settings?: Settings;
  executors?: Record<string, AgentExecutor>;
}

/** For a process that is running. It made its launcher at start, and its plans must go on matching that. */
export function reloadSetup(home: Home, running: Setup): Setup {
  const setup = loadSetup(home);
  if (digest(setup.settings.launcher) === digest(running.settings.launcher)) return setup;
  throw new CrewError("The launcher in crew.json has changed, and that takes a restart.");
}

/** Reads and validates all that people edit. A limit that a provider in use cannot enforce is refused here. */
export function loadSetup(home: Home, additions: SetupAdditions = {}): Setup {
  const settings = additions.settings ?? loadSettings(home);
  const executors = createExecutorRegistry(settings, { executors: additions.executors });
  for (const id of providersInUse(settings)) {
    try {
      executors.get(id)?.validateLimits?.(settings.limits);
    } catch (error) {
      throw new CrewError(`The limits in the settings do not suit the provider ${id}: ${messageOf(error)}`);
    }
  }
  return { settings, executors, catalog: loadCatalog(home, additions, settings.limits.maxAttempts) };
}
