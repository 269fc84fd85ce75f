import { readFileSync } from "node:fs";
import type { Session } from "../api/session.js";
import { messageOf, unlessItThrows } from "../system/errors.js";
import { Masker } from "../system/masking.js";
import { clip } from "../system/text.js";
import type { Crew } from "../task/crew.js";
import { secretsOf } from "../task/resources.js";

/** What the worker's process said as it died, as a sentence that begins with a space. Empty if it said nothing. */
export function describeCrash({ home, settings }: Pick<Crew, "home" | "settings">, { worker }: Session): string {
  const log = unlessItThrows(() => readFileSync(home.workersLog, "utf8").slice(-200_000)) ?? "";
  const from = log.lastIndexOf(`[${worker?.pid}:`);
  const cause = from < 0 ? undefined : /FATAL ERROR: (.+)/.exec(log.slice(from, from + 5000))?.[1];
  if (!cause) return "";
  const masker = new Masker();
  masker.addVariables(secretsOf(home, settings));
  return ` It crashed: ${clip(masker.mask(cause), 600).replace(/\.$/, "")}. See ${home.workersLog}.`;
}

/** A worker's last words, in the form that V8 uses when it runs out of memory, so that one reader finds both. */
export function crashLine(error: unknown): string {
  return `[${process.pid}:crew] FATAL ERROR: ${messageOf(error).replace(/\s+/g, " ")}\n`;
}
