import { existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { copyDatabase, verifyDatabase } from "../../board/database.js";
import { MIGRATIONS } from "../../board/migrations.js";
import type { Home } from "../../settings/home.js";
import { CrewError, messageOf } from "../../system/errors.js";

/** A file name that sorts by time, such as `board-2026-03-01T09-30-00-000Z.db`. */
export function datedName(stem: string): string {
  return `${stem}-${new Date().toISOString().replace(/[:.]/g, "-")}.db`;
}

/** Copies the board to a new file, or into a folder, and returns the path of the verified copy. */
export function backUp(home: Home, destination?: string): string {
  if (!existsSync(home.boardFile)) throw new CrewError(`There is no board in ${home.root} yet. Check --home.`);
  const given = resolve(destination ?? home.path("backups"));
  const isFolder = !destination || destination.endsWith("/") || (existsSync(given) && statSync(given).isDirectory());
  const file = isFolder ? join(given, datedName("board")) : given;
  if (existsSync(file)) throw new CrewError(`${file} already exists. Name a new file, or a folder.`);
  try {
    mkdirSync(dirname(file), { recursive: true });
    copyDatabase(home.boardFile, file);
    verifyDatabase(file, MIGRATIONS);
    return file;
  } catch (error) {
    if (existsSync(file)) rmSync(file);
    throw new CrewError(`Cannot copy the board to ${file}: ${messageOf(error)}`);
  }
}
