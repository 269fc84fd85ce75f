import type { ExecutorRegistry } from "../agents/registry.js";
import type { CrewApi } from "../api/actions.js";
import type { Home } from "../settings/home.js";
import { providersInUse, type Settings } from "../settings/schema.js";
import type { Logger } from "../system/logger.js";
import type { Catalog } from "../workflow/definition.js";
import type { InPlaceRun } from "./scope.js";
import type { TranscriptEntry } from "./transcript.js";

/** What is read from files that people edit. A daemon keeps the last good one. */
export interface Setup {
  settings: Settings;
  catalog: Catalog;
  executors: ExecutorRegistry;
}

/** All that a tick or a worker works with. */
export interface Crew extends Setup {
  home: Home;
  api: CrewApi;
  log: Logger;

  /** Set for a standalone run, which has no target branch and no worktree. */
  inPlace?: InPlaceRun;
  /** Hears each entry of a transcript as it is written. */
  observe?(entry: TranscriptEntry): void;
}

/** The providers that cannot run on this host, each with the reason. */
export function unavailableProviders({ settings, executors }: Setup): Map<string, string> {
  return new Map(
    providersInUse(settings).flatMap((id): [string, string][] => {
      const reason = executors.get(id)?.unavailable?.();
      return reason ? [[id, reason]] : [];
    }),
  );
}
