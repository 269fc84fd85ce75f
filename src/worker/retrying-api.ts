import type { CrewApi } from "../api/actions.js";
import { isApiError } from "../api/errors.js";
import { sleep } from "../system/clock.js";
import type { Logger } from "../system/logger.js";

const PAUSE_MS = 1000;
/** About a day. The work is in the worktree, so giving up loses only the report. */
const MOST_TRIES = 86_400;

/** Calls that wait out a board that cannot be reached. Use it only for calls that are safe to repeat. */
export function retryingApi(api: CrewApi, log: Logger, signal?: AbortSignal): Pick<CrewApi, "call"> {
  return {
    async call(name, input) {
      for (let tries = 1; ; tries++) {
        try {
          return await api.call(name, input);
        } catch (error) {
          if (!isApiError(error, "unavailable") || tries >= MOST_TRIES) throw error;
          if (tries === 1) log.warn(`${error.message} Retrying ${name}.`);
          await sleep(PAUSE_MS, signal);
        }
      }
    },
  };
}
