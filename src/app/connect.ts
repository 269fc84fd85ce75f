import type { CrewApi } from "../api/actions.js";
import type { Home } from "../settings/home.js";
import type { Settings } from "../settings/schema.js";
import { CrewError } from "../system/errors.js";
import { insightHandlers } from "./queries/handlers.js";

/** The address of the remote board, or undefined when the home's own is in use. */
export function remoteBoardUrl({ board }: Pick<Settings, "board">): string | undefined {
  return process.env.CREW_BOARD_URL || board?.url;
}

/** The board that this home works on. Only the implementation in use is loaded. */
export async function connect(home: Home, settings: Pick<Settings, "board">): Promise<CrewApi> {
  const url = remoteBoardUrl(settings);
  if (url === undefined) return openHomeBoard(home);
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
    throw new CrewError(`CREW_BOARD_URL is "${url}", which is no http(s) URL. Mend it or unset it.`);
  }
  const variable = settings.board?.tokenEnv ?? "CREW_BOARD_TOKEN";
  const token = process.env[variable] || process.env.CREW_BOARD_TOKEN;
  if (!token) throw new CrewError(`The board at ${url} needs a token. Put it in the variable ${variable}.`);
  const { connectBoard } = await import("../api/client.js");
  return connectBoard({ url, token: token.trim() });
}

export async function openHomeBoard(home: Home) {
  const { openBoard } = await import("../board/open.js");
  return openBoard(home.boardFile, { operatorToken: home.operatorToken(), host: insightHandlers(home) });
}
