import SemVer from "semver/classes/semver.js";
import { LEVELS } from "../../../api/facts.js";
import type { PackageManifest } from "./manifest.js";

export type Level = (typeof LEVELS)[number];

type Line = Pick<PackageManifest, "version" | "publishConfig">;

export function greatestLevel(asked: readonly unknown[]): Level {
  return LEVELS.findLast((level) => asked.includes(level)) ?? "patch";
}

/**
 * The version to publish: package.json's own if it is free and as great as `level` asks, and otherwise the next after
 * all that are `taken`. `behind` names a newer major version, over which this line must not become `latest`.
 */
export function chooseVersion(
  line: Line,
  taken: readonly string[],
  level: Level,
): { version: string } | { behind: string } {
  const own = new SemVer(line.version);
  const [highest] = rivalsOf(line, taken);
  if (!highest) return { version: own.version };
  const [stable] = rivalsOf(line, taken).filter((version) => !isPrerelease(version));
  if (stable && stable.major > own.major) return { behind: stable.version };
  if (isPrerelease(own) && (!stable || own.compare(stable) > 0)) {
    return { version: own.compare(highest) > 0 ? own.version : highest.inc("prerelease").version };
  }
  const next = (stable ?? highest).inc(level);
  // An older line cannot grow into a major version that exists.
  const [newest] = rivalsOf({ version: next.version, publishConfig: {} }, taken);
  if (newest && next.major > own.major && newest.major > own.major) return { behind: newest.version };
  return { version: own.compare(next) > 0 ? own.version : next.version };
}

/** Whether a later version of the same line is out, so that this one can no longer be the newest. */
export function isSuperseded(line: Line, published: readonly string[]): boolean {
  return rivalsOf(line, published).some((version) => version.compare(line.version) > 0);
}

/** The dist-tag that a prerelease needs in order not to become `latest`, unless the package names its own. */
export function prereleaseTag({ version, publishConfig }: Line): string | undefined {
  const [first] = new SemVer(version).prerelease;
  if (first === undefined || publishConfig.tag) return undefined;
  return /^(?!latest$)[a-z]{2,}$/i.test(String(first)) ? String(first) : "next";
}

/** The versions that this line's next one must exceed, the highest first. */
function rivalsOf({ version, publishConfig }: Line, versions: readonly string[]): SemVer[] {
  const own = new SemVer(version);
  const isOlderLine = (publishConfig.tag ?? "latest") !== "latest";
  const sameSeries = (other: SemVer) =>
    isPrerelease(own) && other.compareMain(own) === 0 && series(other) === series(own);
  return versions
    .map((other) => new SemVer(other, { loose: true }))
    .filter((other) => (isPrerelease(other) ? sameSeries(other) : !isOlderLine || other.major <= own.major))
    .sort((a, b) => b.compare(a));
}

function isPrerelease(version: SemVer): boolean {
  return version.prerelease.length > 0;
}

/** `beta` for 2.0.0-beta.3. */
function series({ prerelease }: SemVer): string {
  return prerelease.filter((part) => typeof part === "string").join(".");
}
