import { existsSync, readFileSync, rmSync } from "node:fs";
import type { Home } from "../../settings/home.js";
import { writeFileAtomic } from "../../system/files.js";

// A file, since `crew why` runs in another process than the dispatcher, and never speaks to Temporal.
const fileOf = (home: Home) => home.path("run", "temporal-outage");

export function readOutage(home: Home): string | undefined {
  return existsSync(fileOf(home)) ? readFileSync(fileOf(home), "utf8") : undefined;
}

export function noteOutage(home: Home, problem: string | undefined): void {
  if (problem === undefined) rmSync(fileOf(home), { force: true });
  else if (problem !== readOutage(home)) writeFileAtomic(fileOf(home), problem);
}
