import { readFileSync, statSync } from "node:fs";
import { uptime } from "node:os";
import { z } from "zod";
import type { Home } from "../settings/home.js";

const daemonSchema = z.object({ pid: z.int().positive(), url: z.string() });

/** The home's daemon, if it is alive. One that was killed leaves its file behind. */
export function runningDaemon(home: Home): z.output<typeof daemonSchema> | null {
  try {
    const daemon = daemonSchema.parse(JSON.parse(readFileSync(home.daemonFile, "utf8")));
    // After a reboot the pid may be anyone's.
    if (statSync(home.daemonFile).mtimeMs < Date.now() - (uptime() + 60) * 1000) return null;
    process.kill(daemon.pid, 0);
    return daemon;
  } catch {
    return null;
  }
}
