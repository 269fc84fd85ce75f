import type { CrewApi } from "../../api/actions.js";
import type { Home } from "../../settings/home.js";
import { createLogger } from "../../system/logger.js";
import type { Crew } from "../../task/crew.js";
import { loadSetup } from "../setup.js";

/** Looking changes nothing, so there is nothing for the log. */
const log = createLogger({});

/** A crew that only reads, with the settings and workflows as they are now. */
export function readOnlyContext(home: Home, api: CrewApi): Crew {
  return { ...loadSetup(home), home, api, log };
}
