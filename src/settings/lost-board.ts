import { existsSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CrewError } from "../system/errors.js";
import { listSome } from "../system/text.js";
import type { Home } from "./home.js";

// SQLite takes a missing or empty file for a new database, so a home remembers that it has had a board.

/** An older Crew left only the second, at its first write. */
function marksOf(home: Home): [string, string] {
  return [home.path("has-board"), `${home.boardFile}-changed`];
}

/** Call once the board is open. */
export function rememberBoard(home: Home): void {
  const [mark] = marksOf(home);
  if (!existsSync(mark)) writeFileSync(mark, "");
}

function isLost(home: Home): boolean {
  // The marks are read first: another process may be making the home's first board.
  return marksOf(home).some((mark) => existsSync(mark)) && !statSync(home.boardFile, { throwIfNoEntry: false })?.size;
}

/** Throws if the home has had a board, and its file is now missing or empty. */
export function refuseLostBoard(home: Home): void {
  if (!isLost(home)) return;
  const backups = backupsOf(home);
  const found =
    backups.length > 0
      ? `The newest backups are: ${listSome(backups)}.`
      : `There is no backup in ${home.path("backups")}.`;
  throw new CrewError(
    `The board ${home.boardFile} is ${existsSync(home.boardFile) ? "empty" : "missing"}, and this home has had one. ` +
      `${found} Restore one with \`crew restore FILE\`, or start an empty board with \`crew init --new-board\`.`,
  );
}

/** Newest first. */
function backupsOf(home: Home): string[] {
  const inFolder = (folder: string, pattern: RegExp) =>
    (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => (pattern.test(name) ? join(folder, name) : []));
  return [...inFolder(home.path("backups"), /\.db$/), ...inFolder(home.root, /^board\.db\.v\d+\.bak$/)]
    .map((file) => ({ file, stats: statSync(file, { throwIfNoEntry: false }) }))
    .flatMap(({ file, stats }) => (stats?.size ? { file, savedAt: stats.mtimeMs } : []))
    .sort((a, b) => b.savedAt - a.savedAt)
    .map(({ file }) => file);
}

/** Lets a home whose board is lost start an empty one. */
export function forgetLostBoard(home: Home): void {
  if (statSync(home.boardFile, { throwIfNoEntry: false })?.size) {
    throw new CrewError(`${home.boardFile} is not empty. To start afresh all the same, move it away first.`);
  }
  // SQLite would delete the log, which holds the lost board's last writes.
  const log = `${home.boardFile}-wal`;
  if (existsSync(log)) renameSync(log, home.path(`lost-board-${Date.now()}.wal`));
  for (const file of [`${home.boardFile}-shm`, ...marksOf(home)]) rmSync(file, { force: true });
}
