import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../system/digest.js";
import { codeOf } from "../../system/errors.js";
import { readIfThere } from "../../system/files.js";
import type { Repo } from "../repo.js";
import { moveToBin, namesIn, poolFolder, poolFolders } from "./bin.js";

const MOST_SPARES = 8;
const LIFETIME_MS = 24 * 3_600_000;
const NAME = /^([0-9a-f]{12})-([0-9a-f]{12})-(\d+)-[0-9a-f]+$/;

/** The settings that decide what git writes for a blob. */
const SHAPES_FILES = /^(filter\.|lfs\.|core\.(autocrlf|eol|symlinks|attributesfile|ignorecase|precomposeunicode)$)/;

/**
 * A folder in the pool that holds `tree`, `index` and `record`. Git knows nothing of it. The tree comes last and
 * goes first, each by one rename, so whoever renames it away has it alone, and has all of it.
 */
export interface Spare {
  pool: string;
  path: string;
  owner: string;
  shape: string;
  returnedAt: number;
}

function ownerOf({ commonDir, project }: Repo): string {
  return digest([commonDir, project.id]).slice(0, 12);
}

function shapeOf({ commonDir, config, prefix, project }: Repo): string {
  const settings = [...config].filter(([key]) => SHAPES_FILES.test(key));
  const attributes = readIfThere(join(commonDir, "info", "attributes"));
  return digest([prefix, project.cache_dirs, settings, attributes]).slice(0, 12);
}

/** Those of every project, newest first. */
function allSpares(repo: Repo): Spare[] {
  const spares = poolFolders(repo).flatMap((pool) =>
    namesIn(pool).flatMap((name) => {
      const [, owner, shape, time] = NAME.exec(name) ?? [];
      return owner && shape ? { pool, path: join(pool, name), owner, shape, returnedAt: Number(time) } : [];
    }),
  );
  return spares.sort((a, b) => b.returnedAt - a.returnedAt);
}

/** Those that this project may use, newest first. */
export function usableSpares(repo: Repo): Spare[] {
  const [owner, shape, pool] = [ownerOf(repo), shapeOf(repo), poolFolder(repo)];
  return allSpares(repo).filter(
    (spare) => spare.owner === owner && spare.shape === shape && spare.pool === pool && !hasExpired(spare),
  );
}

export function newSparePath(repo: Repo): string {
  return join(poolFolder(repo), [ownerOf(repo), shapeOf(repo), Date.now(), randomBytes(4).toString("hex")].join("-"));
}

export function dropSpare({ pool, path }: Spare): void {
  try {
    moveToBin(pool, join(path, "tree"));
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
  }
  rmSync(path, { recursive: true, force: true });
}

/** Drops the project's spares beyond its bound, or all of them, and any project's that have expired. */
export function trimPool(repo: Repo, drop: "surplus" | "all"): void {
  const spares = allSpares(repo);
  if (spares.length > 0) {
    const [owner, shape] = [ownerOf(repo), shapeOf(repo)];
    // One for each task, and one for a landing's checks.
    const bound = drop === "all" ? 0 : Math.min(repo.project.simultaneity + 1, MOST_SPARES);
    const kept = spares.filter((spare) => spare.owner === owner && spare.shape === shape).slice(0, bound);
    for (const spare of spares) {
      if (hasExpired(spare) || (spare.owner === owner && !kept.includes(spare))) dropSpare(spare);
    }
  }
}

function hasExpired({ returnedAt }: Spare): boolean {
  return Math.abs(Date.now() - returnedAt) > LIFETIME_MS;
}
