import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { pinnedReleases } from "../../dispatch/release-pins.js";
import type { Home } from "../../settings/home.js";
import { unlessItThrows } from "../../system/errors.js";
import { readJsonFile, writeFileAtomic } from "../../system/files.js";
import { removeTree } from "../../system/remove.js";

const KEPT = 5;

const releaseSchema = z.object({
  id: z.string(),
  version: z.string(),
  commit: z.string().nullable(),
  source: z.string(),
  /** The hash of its files. */
  fingerprint: z.string(),
  node: z.string(),
  deployed_at: z.string(),
  /** What was active when it was deployed, which is where a rollback from it goes. */
  previous: z.string().nullable(),
});

export type Release = z.output<typeof releaseSchema>;

export function releaseFolder(home: Home, id: string): string {
  return home.path("releases", id);
}

export function activeRelease(home: Home): string | undefined {
  return unlessItThrows(() => basename(readlinkSync(home.path("current"))));
}

/** Newest first. A folder without a valid record is not Crew's, and is never listed or pruned. */
export function listReleases(home: Home): Release[] {
  const names = existsSync(home.path("releases")) ? readdirSync(home.path("releases")) : [];
  return names
    .flatMap((id) => {
      const release = readJsonFile(recordFile(releaseFolder(home, id)), releaseSchema);
      return release?.id === id ? [release] : [];
    })
    .sort((a, b) => b.deployed_at.localeCompare(a.deployed_at));
}

export function writeRecord(folder: string, release: Release): void {
  writeFileAtomic(recordFile(folder), `${JSON.stringify(release, null, 2)}\n`);
}

function recordFile(folder: string): string {
  return join(folder, "release.json");
}

export function activate(home: Home, id: string): void {
  swapLink(home.path("current"), join("releases", id));
}

/** A rename replaces a link in one step, so that it is never missing. */
export function swapLink(link: string, target: string): void {
  const draft = `${link}.${randomUUID()}.tmp`;
  symlinkSync(target, draft);
  try {
    renameSync(draft, link);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Removes all but the newest five, sparing the active one, the one before it, and any that a process runs from. */
export function prune(home: Home): string[] {
  const releases = listReleases(home);
  const active = releases.find(({ id }) => id === activeRelease(home));
  const kept = new Set([active?.id, active?.previous, ...pinnedReleases(home)]);
  const old = releases.slice(KEPT).flatMap(({ id }) => (kept.has(id) ? [] : id));
  for (const id of old) {
    // Rename before removing, so that a crash cannot leave a partial release under its name.
    const trash = scratchFolder(home);
    renameSync(releaseFolder(home, id), trash);
    removeTree(trash);
  }
  return old;
}

/** A temporary path on the same file system as the releases, so that a rename can turn it into one. */
export function scratchFolder(home: Home): string {
  return home.path("releases", `.scratch-${randomUUID()}`);
}

/** Clears what a killed deploy left. The caller holds the lock. */
export function clearScratch(home: Home): void {
  for (const name of readdirSync(home.path("releases")).filter((found) => found.startsWith(".scratch-"))) {
    removeTree(home.path("releases", name));
  }
}
