import { readFileSync } from "node:fs";
import { z } from "zod";
import type { Home } from "../../settings/home.js";
import { identify } from "../../system/process-table.js";

const daemonSchema = z.object({ pid: z.int().positive(), url: z.string() });

/** What `daemon.json` says, if the process that wrote it is still there. */
export function runningDaemon(home: Home): z.output<typeof daemonSchema> | undefined {
  try {
    const daemon = daemonSchema.parse(JSON.parse(readFileSync(home.daemonFile, "utf8")));
    return identify(daemon.pid) && daemon;
  } catch {
    return undefined;
  }
}
