import { existsSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { nodeProblem, ownRelease, pinRelease } from "../../dispatch/release-pins.js";
import type { Home } from "../../settings/home.js";
import { CrewError } from "../../system/errors.js";
import { importModule } from "../../system/import-module.js";
import { createLogger } from "../../system/logger.js";
import { thisProcess } from "../../system/process-table.js";
import { finishClosing } from "../../system/sqlite.js";
import { activeRelease, releaseFolder } from "./store.js";

const POLL_MS = 1000;

/** The active release, unless this process is already running it. */
function otherActiveRelease(home: Home): string | undefined {
  const active = activeRelease(home);
  return active === ownRelease(home) ? undefined : active;
}

/**
 * Runs this command from the active release, unless that is the running code, and returns whether it did. The release
 * is loaded into this process, so the terminal or init system that started it still controls it.
 */
export async function handOverToRelease(home: Home): Promise<boolean> {
  pinRelease(home, thisProcess());
  const id = otherActiveRelease(home);
  if (id === undefined) return false;
  const entry = join(releaseFolder(home, id), "dist", basename(realpathSync(process.argv[1] ?? "")));
  if (!existsSync(entry)) {
    throw new CrewError(`The active release has lost ${entry}. Run \`crew release deploy\` or \`rollback\`.`);
  }
  createLogger({ stderr: "info" }).info(`Running the active release, ${id}.`);
  process.argv[1] = entry;
  await finishClosing();
  // Node runs a module once per URL, and after a rollback this entry has run before. The query makes the URL new.
  await importModule(`${pathToFileURL(entry)}?${performance.now()}`);
  return true;
}

export type DaemonEnd = { kind: "signal" } | { kind: "release"; id: string } | { kind: "node"; problem: string };

/** Resolves when a daemon should stop: on a signal, for another release, or because its Node is gone. */
export function untilDaemonEnds(home: Home): Promise<DaemonEnd> {
  return new Promise((resolve) => {
    const signalled = () => end({ kind: "signal" });
    const timer = setInterval(() => {
      const [id, problem] = [otherActiveRelease(home), nodeProblem()];
      if (problem) end({ kind: "node", problem });
      else if (id !== undefined) end({ kind: "release", id });
    }, POLL_MS).unref();
    function end(how: DaemonEnd): void {
      clearInterval(timer);
      process.off("SIGINT", signalled).off("SIGTERM", signalled);
      resolve(how);
    }
    process.on("SIGINT", signalled).on("SIGTERM", signalled);
  });
}
