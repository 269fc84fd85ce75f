import coerce from "semver/functions/coerce.js";
import { findBrowser } from "../../browser/launch.js";
import type { Settings } from "../../settings/schema.js";
import { childEnvironment } from "../../system/environment.js";
import { messageOf } from "../../system/errors.js";
import { diskSpace } from "../../system/files.js";
import { Database } from "../../system/sqlite.js";
import { clip } from "../../system/text.js";
import { runGit, runTool } from "../run-tool.js";
import { type Finding, fail, findingFromError, ok, warn } from "./finding.js";

export function isOlder(version: string, least: string): boolean {
  return coerce(version)?.compare(least) === -1;
}

export function checkNode(): Finding {
  const node = `${process.version} at ${process.execPath}`;
  if (isOlder(process.version, "20.20.0")) return fail("node", `${node} is too old.`, "Install Node 20.20 or later.");
  try {
    new Database(":memory:").close();
    return ok("node", node);
  } catch (error) {
    const cause = clip(messageOf(error).replace(/\s+/g, " "), 400);
    const fix = "Install Node 24.15 or later, which has SQLite built in, or install Crew again.";
    return fail("node", `${node} cannot load Crew's SQLite module: ${cause}`, fix);
  }
}

export async function checkGit(): Promise<Finding> {
  const version = (await runGit("/", ["--version"])).stdout.trim().replace("git version ", "");
  if (coerce(version) && !isOlder(version, "2.39.0")) return ok("git", version);
  return fail("git", version ? `${version} is too old.` : "It does not run.", "Install git 2.39 or later.");
}

export function checkDisk(check: string, folder: string, { minFreeDiskMb }: Settings): Finding {
  const { path, freeMb } = diskSpace(folder);
  const free = `${(freeMb / 1024).toFixed(1)} GB free at ${path}`;
  if (freeMb >= 2 * minFreeDiskMb) return ok(check, free);
  const say = freeMb < minFreeDiskMb ? fail : warn;
  return say(check, `${free}, and no task starts below ${minFreeDiskMb} MB.`, "Free space, or lower minFreeDiskMb.");
}

/** `needed` says whether some project has a page to look at. */
export async function checkBrowser({ browser }: Settings, needed: boolean): Promise<Finding> {
  const found = findBrowser(browser);
  if (found.kind === "missing") {
    return needed ? findingFromError("browser", found.reason) : ok("browser", "none found, and no project needs one");
  }
  const asked = await runTool(found.path, ["--version"], { env: childEnvironment() });
  if (asked.ok) return ok("browser", asked.stdout.trim());
  const fix = "Install it again, or name another with browser.executablePath in crew.json.";
  return (needed ? fail : warn)("browser", `${found.path} does not run: ${asked.summary}`, fix);
}
