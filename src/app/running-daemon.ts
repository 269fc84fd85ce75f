import { statSync } from "node:fs";
import { uptime } from "node:os";
import { z } from "zod";
import type { Home } from "../settings/home.js";
import { readJsonFile } from "../system/files.js";

const daemonSchema = z.object({ pid: z.int().positive(), url: z.string() });

/** What the last daemon wrote to `daemon.json`. One that was killed leaves the file behind. */
export function recordedDaemon(home: Home): z.output<typeof daemonSchema> | undefined {
  return readJsonFile(home.daemonFile, daemonSchema);
}

/** The home's daemon, if it is alive. */
export function runningDaemon(home: Home): z.output<typeof daemonSchema> | null {
  const daemon = recordedDaemon(home);
  if (!daemon) return null;
  try {
    // After a reboot the pid may be anyone's.
    if (statSync(home.daemonFile).mtimeMs < Date.now() - (uptime() + 60) * 1000) return null;
    process.kill(daemon.pid, 0);
    return daemon;
  } catch {
    return null;
  }
}
