import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { copyDatabase, openDatabase, verifyDatabase } from "../../board/database.js";
import { MIGRATIONS } from "../../board/migrations.js";
import type { Home } from "../../settings/home.js";
import { CrewError, messageOf } from "../../system/errors.js";
import type { Database } from "../../system/sqlite.js";
import { isTaskLocked } from "../../task/lock.js";
import { runningDaemon } from "../service/daemon-record.js";
import { datedName } from "./backup.js";
import { taskIdsIn } from "./finished.js";
import { type Reconciled, reconcile } from "./reconcile.js";

export interface Restored extends Reconciled {
  /** Where the board that was replaced now is. Null if there was none. */
  replaced: string | null;
}

/** Money that was spent stays spent, so these tables are added to and never emptied. */
const LEDGERS = ["spend", "daily_spend"];

/** Replaces the board with a backup, which is only read. Other processes may have the board open. */
export async function restore(home: Home, backup: string): Promise<Restored> {
  if (!statSync(backup, { throwIfNoEntry: false })?.isFile()) {
    throw new CrewError(`There is no file ${backup}. Name one that \`crew backup\` made.`);
  }
  verifyDatabase(backup, MIGRATIONS);
  mkdirSync(home.path("backups"), { recursive: true });
  const scratch = mkdtempSync(home.path("backups", ".restore-"));
  const [draft, replaced] = [join(scratch, "board.db"), home.path("backups", datedName("replaced"))];
  try {
    copyDatabase(backup, draft);
    try {
      verifyDatabase(home.boardFile, MIGRATIONS);
    } catch (error) {
      return await replaceFile(home, draft, replaced, messageOf(error));
    }
    return await replaceRows(home, draft, replaced);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** One ordinary transaction, so every other connection sees the old board or the new one, and no write is missed. */
async function replaceRows(home: Home, draft: string, replaced: string): Promise<Restored> {
  const db = openDatabase(home.boardFile, MIGRATIONS);
  try {
    db.exec("PRAGMA foreign_keys = OFF");
    db.exec("BEGIN IMMEDIATE");
    copyDatabase(home.boardFile, replaced);
    const reconciled = await reconcile(draft, replaced);
    db.run("ATTACH ? AS backup", draft);
    copyTables(db);
    db.exec("UPDATE main.board SET revision = revision + 1; COMMIT");
    return { ...reconciled, replaced };
  } finally {
    db.close();
  }
}

function copyTables(db: Database): void {
  const query = "SELECT name FROM main.sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
  const inUse = db.get("SELECT 1 FROM main.projects UNION ALL SELECT 1 FROM main.tokens") !== undefined;
  // Counters only ever rise, a token that was revoked stays revoked, and no notice is sent again.
  const kept = inUse ? ["board", "session_totals", "tokens", "notices", "receivers"] : ["board"];
  for (const { name: table } of db.all<{ name: string }>(query)) {
    if (kept.includes(table)) continue;
    const name = `"${table.replaceAll('"', '""')}"`;
    if (!LEDGERS.includes(table)) db.exec(`DELETE FROM main.${name}`);
    db.exec(`INSERT OR IGNORE INTO main.${name} SELECT * FROM backup.${name}`);
  }
  db.exec("DELETE FROM main.tokens WHERE project NOT IN (SELECT id FROM main.projects) AND project IS NOT NULL");
}

/** For a board that is missing, damaged or too new. A file must not be swapped under a process that has it open. */
async function replaceFile(home: Home, draft: string, replaced: string, trouble: string): Promise<Restored> {
  const isWorkedOn = (taskId: string) => isTaskLocked(home, taskId);
  if (runningDaemon(home) || taskIdsIn(home.taskLock("")).some(isWorkedOn)) {
    throw new CrewError(
      `Stop the daemon and let its workers end, then restore: the board cannot be rewritten in place. ${trouble}`,
    );
  }
  const reconciled = await reconcile(draft, null);
  const existed = existsSync(home.boardFile);
  rmSync(`${home.boardFile}-shm`, { force: true });
  for (const suffix of ["", "-wal"]) {
    if (existsSync(home.boardFile + suffix)) renameSync(home.boardFile + suffix, replaced + suffix);
  }
  renameSync(draft, home.boardFile);
  return { ...reconciled, replaced: existed ? replaced : null };
}
