import { existsSync } from "node:fs";
import type { AgentExecutor } from "../agents/executor.js";
import { createExecutorRegistry } from "../agents/registry.js";
import type { CrewApi, Output, ParsedInput } from "../api/actions.js";
import type { Home } from "../settings/home.js";
import { loadSettings } from "../settings/load.js";
import { providersInUse, type Settings } from "../settings/schema.js";
import { digest } from "../system/digest.js";
import { CrewError, messageOf } from "../system/errors.js";
import { createLogger } from "../system/logger.js";
import { readText } from "../system/text.js";
import type { Crew, Setup } from "../task/crew.js";
import { approvalsFile } from "../task/profile.js";
import { type CatalogAdditions, loadCatalog } from "../workflow/load.js";

interface SetupAdditions extends CatalogAdditions {
  /** In place of `crew.json`. */
  settings?: Settings;
  executors?: Record<string, AgentExecutor>;
}

/** Reads the setup again in a running process. The launcher was made at start, so a change to it is refused. */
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

/** Reading changes nothing, so this logger writes nowhere. */
const log = createLogger({});

/** A crew that only reads, with the settings and workflows as they are now. */
export function readOnlyContext(home: Home, api: CrewApi): Crew {
  return { ...loadSetup(home), home, api, log };
}

export function getCatalog(home: Home, { project }: ParsedInput<"getcatalog">): Output<"getcatalog"> {
  const file = project && approvalsFile(home, project);
  return { catalog: loadSetup(home).catalog, approvals: file && existsSync(file) ? readText(file) : null };
}
