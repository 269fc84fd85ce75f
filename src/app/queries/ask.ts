import { existsSync } from "node:fs";
import type { InsightName } from "../../api/actions/insight.js";
import type { CrewApi, Input, Output } from "../../api/actions.js";
import { isApiError } from "../../api/errors.js";
import { parseInput } from "../../api/validate.js";
import type { Home } from "../../settings/home.js";
import { loadSettings } from "../../settings/load.js";
import { runningDaemon } from "./daemon.js";
import { insightHandlers } from "./handlers.js";

/** Asks a remote board, unless this home is the one that does the work or the board lacks the action. */
export async function askRemote<Name extends InsightName>(
  home: Home,
  api: CrewApi,
  name: Name,
  input: Input<Name> & { task_id?: string },
): Promise<Output<Name>> {
  const workOut = () => insightHandlers(home)[name](api, parseInput(name, input));
  // A joined host has only its own part of a task's evidence.
  const worksAlone = loadSettings(home).launcher.kind === "local";
  const ranHere = input.task_id && existsSync(home.evidence(input.task_id));
  if (worksAlone && (runningDaemon(home) || ranHere)) return workOut();
  try {
    return await api.call(name, input);
  } catch (error) {
    const noRoute = isApiError(error, "unavailable") && /it answered (400|404|405|501)\b/.test(error.message);
    if (noRoute || isApiError(error, "not_found", "invalid")) return workOut();
    throw error;
  }
}
