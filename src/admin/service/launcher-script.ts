import { mkdirSync, readFileSync } from "node:fs";
import { ownRelease } from "../../dispatch/release-pins.js";
import type { Home } from "../../settings/home.js";
import { writeFileAtomic } from "../../system/files.js";
import { packagePath } from "../../system/package.js";
import { swapLink } from "../release/store.js";

export function launcherFile(home: Home): string {
  return home.path("bin", "crew");
}

/** Writes the script that a service runs, and records this installation as the manager of the releases. */
export function writeLauncher(home: Home): void {
  if (ownRelease(home)) return;
  mkdirSync(home.path("bin"), { recursive: true });
  swapLink(home.path("manager"), packagePath());
  writeFileAtomic(launcherFile(home), readFileSync(packagePath("seed", "service", "launcher.sh")), 0o700);
}
