import { appendFileSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { CrewError, messageOf } from "../system/errors.js";
import { Database, isBusy, isDamaged } from "../system/sqlite.js";

/** "Crew" in ASCII, which tells a board from any other SQLite file. */
const APPLICATION_ID = 0x43726577;
const BUSY_TIMEOUT_MS = 30_000;

/** Opens a board's file and brings it up to date. Any number of processes may do this at once. */
export function openDatabase(file: string, migrations: readonly string[]): Database {
  let db: Database | undefined;
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    db = new Database(file, { timeout: BUSY_TIMEOUT_MS });
    // The version is checked first, so that nothing, not even the journal mode, is written to a foreign or newer file.
    const version = checkedVersion(db, migrations.length);
    useWriteAheadLog(db);
    // A landing's intent is recorded before the branch moves, so a commit must outlast a power cut.
    db.exec("PRAGMA synchronous = FULL");
    db.exec("PRAGMA foreign_keys = ON; PRAGMA cache_size = -16000");
    if (version < migrations.length) migrate(db, migrations);
    return db;
  } catch (error) {
    db?.close();
    throw explain(file, error);
  }
}

function checkedVersion(db: Database, newest: number): number {
  const header = db.get<{ version: number; owner: number; objects: number }>(
    `SELECT user_version AS version, application_id AS owner, (SELECT count(*) FROM sqlite_schema) AS objects
       FROM pragma_user_version, pragma_application_id`,
  );
  if (!header || (header.owner !== APPLICATION_ID && (header.objects > 0 || header.version !== 0))) {
    throw new CrewError(`${db.file} is another program's database, not a Crew board. Move it, or use another home.`);
  }
  if (header.version > newest) {
    throw new CrewError(
      `${db.file} was written by a newer Crew (board version ${header.version}; this one reads up to ${newest}). ` +
        "It has not been changed. Upgrade Crew, or restore the copy beside it that the upgrade made.",
    );
  }
  return header.version;
}

/** SQLite does not apply the busy timeout to this change, so racing openers have to take turns by themselves. */
function useWriteAheadLog(db: Database): void {
  const deadline = performance.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      db.exec("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (!isBusy(error) || performance.now() > deadline) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2 + Math.random() * 10);
    }
  }
}

function migrate(db: Database, migrations: readonly string[]): void {
  db.transact("BEGIN IMMEDIATE", () => {
    // Another process may have got here first.
    const version = checkedVersion(db, migrations.length);
    if (version === migrations.length) return;
    if (version > 0) copyDatabase(db.file, `${db.file}.v${version}.bak`);
    for (const migration of migrations.slice(version)) db.exec(migration);
    db.exec(`PRAGMA application_id = ${APPLICATION_ID}`);
    db.exec(`PRAGMA user_version = ${migrations.length}`);
  });
}

/**
 * Writes one snapshot of a board that may be in use. It reads through a connection of its own, so a caller that
 * holds the write lock gets a copy that misses no write.
 */
export function copyDatabase(file: string, copy: string): void {
  const draft = `${copy}.${process.pid}.tmp`;
  const reader = new Database(file, { readOnly: true, timeout: BUSY_TIMEOUT_MS });
  try {
    writeFileSync(draft, "", { mode: 0o600 });
    reader.run("VACUUM INTO ?", draft);
    // SQLite does not wait for this copy to reach the disk, and the original may be about to change.
    appendFileSync(draft, "", { flush: true });
    renameSync(draft, copy);
  } finally {
    reader.close();
    rmSync(draft, { force: true });
  }
}

/** Reads a board's whole file, changing nothing, and throws unless it is sound and this Crew can open it. */
export function verifyDatabase(file: string, migrations: readonly string[]): void {
  let db: Database | undefined;
  try {
    db = new Database(file, { readOnly: true, timeout: BUSY_TIMEOUT_MS });
    if (checkedVersion(db, migrations.length) === 0) throw damaged(file, "it is empty");
    const verdict = db.get<{ integrity_check: string }>("PRAGMA integrity_check(1)")?.integrity_check;
    if (verdict !== "ok") throw damaged(file, String(verdict).replace(/\s+/g, " "));
  } catch (error) {
    throw explain(file, error);
  } finally {
    db?.close();
  }
}

function damaged(file: string, cause: string): CrewError {
  return new CrewError(
    `${file} is not a Crew board, or is damaged (${cause}). Restore a backup with \`crew restore FILE\`, or move it away and run \`crew init --new-board\`.`,
  );
}

function explain(file: string, error: unknown): CrewError {
  if (error instanceof CrewError) return error;
  if (isDamaged(error)) return damaged(file, messageOf(error));
  const fix = "Check that it is a file that you can write, on a disk with free space.";
  return new CrewError(`Cannot open the board ${file}: ${messageOf(error)}. ${fix}`);
}
