import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Home } from "../settings/home.js";
import { codeOf } from "../system/errors.js";
import { writeFileAtomic } from "../system/files.js";
import { packagePath } from "../system/package.js";
import { isAlive, type ProcessIdentity } from "../system/process-table.js";

/** The release that this code runs from. Undefined in an installed package or a checkout. */
export function ownRelease(home: Home): string | undefined {
  return dirname(packagePath()) === home.path("releases") ? basename(packagePath()) : undefined;
}

/** Keeps this code's release from being pruned for as long as a process lives, or until it pins another. */
export function pinRelease(home: Home, { pid, start }: ProcessIdentity): void {
  const release = ownRelease(home);
  if (release) writeFileAtomic(home.path("run", "pins", String(pid)), `${release}\t${start}`);
}

/** The releases that living processes run from. The pins of dead ones are cleared on the way. */
export function pinnedReleases(home: Home): Set<string> {
  const folder = home.path("run", "pins");
  const pinned = new Set<string>();
  for (const pid of existsSync(folder) ? readdirSync(folder).filter((name) => /^\d+$/.test(name)) : []) {
    try {
      const [release = "", start = ""] = readFileSync(join(folder, pid), "utf8").split("\t");
      if (isAlive({ pid: Number(pid), start })) pinned.add(release);
      else rmSync(join(folder, pid));
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw error;
    }
  }
  return pinned;
}

/** Why no worker could start, if an upgrade has removed the Node that this process runs on. */
export function nodeProblem(): string | undefined {
  if (existsSync(process.execPath)) return undefined;
  return `${process.execPath} was removed. Start Crew again; if that fails, run: crew doctor`;
}
