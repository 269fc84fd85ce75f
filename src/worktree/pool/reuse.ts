import { readdirSync, readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { z } from "zod";
import { diffTrees, overlaps } from "../../git/objects.js";
import { crashPoint } from "../../system/crash-point.js";
import { lstat } from "../../system/files.js";
import { trashOf } from "../folder.js";
import type { OwnedWorktree } from "../owned.js";
import { discard, emptyBin } from "./bin.js";
import { canPool, recordSchema } from "./return-to-pool.js";
import { type Spare, usableSpares } from "./spares.js";

/** The user's settings must not make git look less closely at a file that is already there. */
const CHECKOUT = ["checkout.workers=0", "core.trustctime=true", "core.checkstat=default"];

type Claimed = z.output<typeof recordSchema> & { index: Buffer };

/** Gives a worktree that has just been added the files of `commit`. Returns the cache folders that came with them. */
export async function fillWorktree(owned: OwnedWorktree, commit: string): Promise<string[]> {
  const { repo } = owned;
  const checkOut = () => owned.git.text(["read-tree", "--reset", "-u", commit], { config: CHECKOUT });
  const aside = trashOf(owned);
  const spare = canPool(repo) ? claimSpare(owned, aside) : null;
  if (spare) {
    crashPoint("prepare:spare-taken");
    try {
      if (isUntouched(spare, aside) && (await fits(owned, spare, commit))) {
        moveIn(owned, spare, aside);
        await checkOut();
        return spare.caches;
      }
    } catch {
      repo.host.signal?.throwIfAborted();
    }
    // A spare that is no good costs the time of a checkout, and nothing more.
    const strays = readdirSync(owned.path).filter((name) => name !== ".git");
    for (const path of [aside, ...strays.map((name) => join(owned.path, name))]) await discard(repo, path);
    rmSync(join(owned.gitDir, "index"), { force: true });
    emptyBin(repo);
  }
  await checkOut();
  return [];
}

function claimSpare(owned: OwnedWorktree, aside: string): Claimed | null {
  for (const spare of usableSpares(owned.repo)) {
    const claimed = takeSpare(spare, aside);
    if (claimed) return claimed;
  }
  return null;
}

function takeSpare({ path }: Spare, aside: string): Claimed | null {
  let claimed: Claimed | null = null;
  try {
    const record = recordSchema.parse(JSON.parse(readFileSync(join(path, "record"), "utf8")));
    const index = readFileSync(join(path, "index"));
    renameSync(join(path, "tree"), aside);
    claimed = { ...record, index };
    rmSync(path, { recursive: true, force: true });
  } catch {
    // Another task was quicker, or it is not whole. It expires like any other.
  }
  return claimed;
}

/** Whether no name has come or gone since the scrub. Git itself sees to a file whose content has changed. */
function isUntouched({ names, folders }: Claimed, top: string): boolean {
  return (
    readdirSync(top).sort().join("/") === names.join("/") &&
    folders.every(([path, changedAt]) => lstat(join(top, path))?.mtimeMs === changedAt)
  );
}

/** Other attributes can change how every file is written, and a folder that is tracked now is no cache. */
async function fits({ repo }: OwnedWorktree, spare: Claimed, commit: string): Promise<boolean> {
  const changed = await diffTrees(repo.git, ["--no-renames", "--name-only"], spare.commit, commit);
  const inCache = (path: string) => spare.caches.some((cache) => overlaps(path, cache));
  return !changed.some((path) => /(^|\/)\.(gitattributes|lfsconfig)$/.test(path) || inCache(path));
}

function moveIn(owned: OwnedWorktree, { index, writtenAt }: Claimed, aside: string): void {
  const file = join(owned.gitDir, "index");
  writeFileSync(file, index);
  // Git looks twice at a file that is as new as the index. A copy with a later time would hide such an edit.
  utimesSync(file, new Date(), Math.floor(writtenAt / 1000));
  renameSync(join(owned.path, ".git"), join(aside, ".git"));
  renameSync(aside, owned.path);
}
