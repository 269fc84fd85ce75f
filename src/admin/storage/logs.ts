import { copyFileSync, readdirSync, renameSync, rmSync, statSync, truncateSync } from "node:fs";
import type { Home } from "../../settings/home.js";
import type { Settings } from "../../settings/schema.js";

/** Moves each log that is too long to `NAME.1`, and the older ones down the line. One process does this at a time. */
export function rotateLogs(home: Home, { logMaxMb, logFiles }: Settings["storage"]): void {
  const names = readdirSync(home.path("logs"));
  for (const name of names.filter((found) => found.endsWith(".log"))) {
    const file = home.path("logs", name);
    if (statSync(file).size <= logMaxMb * 2 ** 20) continue;
    const older = names
      .filter((found) => found.startsWith(`${name}.`))
      .map((found) => Number(found.slice(name.length + 1)))
      .filter((number) => Number.isInteger(number) && number > 0)
      .sort((a, b) => b - a);
    for (const number of older) {
      if (number >= logFiles) rmSync(`${file}.${number}`, { force: true });
      else renameSync(`${file}.${number}`, `${file}.${number + 1}`);
    }
    if (file === home.logFile) renameSync(file, `${file}.1`);
    else {
      // The others are some process's stderr, which would follow a rename and grow for ever under the old name.
      copyFileSync(file, `${file}.1`);
      truncateSync(file);
    }
  }
}
