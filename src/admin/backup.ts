import { existsSync, mkdirSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { CrewApi } from "../api/actions.js";
import { allTasks } from "../api/all-tasks.js";
import type { Task } from "../api/task.js";
import { recordedDaemon } from "../app/running-daemon.js";
import { copyDatabase, openDatabase, verifyDatabase } from "../board/database.js";
import { MIGRATIONS } from "../board/migrations.js";
import { withBoard } from "../board/open.js";
import type { Home } from "../settings/home.js";
import { refuseLostBoard } from "../settings/lost-board.js";
import { CrewError, messageOf } from "../system/errors.js";
import { identify } from "../system/process-table.js";
import type { Database } from "../system/sqlite.js";
import { withTempFolder } from "../system/temp.js";
import { isTaskLocked } from "../task/lock.js";
import { taskIdsIn } from "./maintenance.js";

/** A file name that sorts by time, such as `board-2026-03-01T09-30-00-000Z.db`. */
function datedName(stem: string): string {
  return `${stem}-${new Date().toISOString().replace(/[:.]/g, "-")}.db`;
}

/** Copies the board to a new file, or into a folder, and returns the path of the verified copy. */
export function backUp(home: Home, destination?: string): string {
  refuseLostBoard(home);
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

interface Restored extends Reconciled {
  /** Where the board that was replaced now is. Null if there was none. */
  replaced: string | null;
}

/** A restore must not forget money that was spent, so it only adds rows to these tables. */
const APPEND_ONLY = ["spend", "daily_spend"];

/** Replaces the board with a backup, which is only read. Other processes may have the board open. */
export async function restore(home: Home, backup: string): Promise<Restored> {
  if (!statSync(backup, { throwIfNoEntry: false })?.isFile()) {
    throw new CrewError(`There is no file ${backup}. Name one that \`crew backup\` made.`);
  }
  verifyDatabase(backup, MIGRATIONS);
  mkdirSync(home.path("backups"), { recursive: true });
  const replaced = home.path("backups", datedName("replaced"));
  return withTempFolder(home.path("backups", ".restore-"), async (scratch) => {
    const draft = join(scratch, "board.db");
    copyDatabase(backup, draft);
    try {
      verifyDatabase(home.boardFile, MIGRATIONS);
    } catch (error) {
      return replaceBoardFile(home, draft, replaced, messageOf(error));
    }
    return replaceRows(home, draft, replaced);
  });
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
  // These tables keep their current rows, so that counters never fall, revoked tokens stay revoked and no notice is
  // sent twice.
  const kept = inUse ? ["board", "session_totals", "tokens", "notices", "receivers"] : ["board"];
  for (const { name: table } of db.all<{ name: string }>(query)) {
    if (kept.includes(table)) continue;
    const name = `"${table.replaceAll('"', '""')}"`;
    if (!APPEND_ONLY.includes(table)) db.exec(`DELETE FROM main.${name}`);
    db.exec(`INSERT OR IGNORE INTO main.${name} SELECT * FROM backup.${name}`);
  }
  db.exec("DELETE FROM main.tokens WHERE project NOT IN (SELECT id FROM main.projects) AND project IS NOT NULL");
}

/** For a board that is missing, damaged or too new. A file must not be swapped under a process that has it open. */
async function replaceBoardFile(home: Home, draft: string, replaced: string, trouble: string): Promise<Restored> {
  const isWorkedOn = (taskId: string) => isTaskLocked(home, taskId);
  // Any process with the daemon's pid counts, since refusing by mistake does less harm than swapping the file.
  const daemon = recordedDaemon(home);
  if ((daemon && identify(daemon.pid)) || taskIdsIn(home.taskLock("")).some(isWorkedOn)) {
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

type Named = Pick<Task, "id" | "title">;

interface Reconciled {
  /** Open in the backup, and parked because their work may have gone further since. */
  parked: (Named & { reason: string })[];
  /** On the replaced board only. */
  dropped: Named[];
  /** Running on the replaced board. Their workers lose their sessions, and so stop and save their work. */
  stopped: Named[];
}

/**
 * Makes a backup safe to run: a task may have landed since it was taken, and must not be built again unasked.
 * `replaced` is a copy of the board that it replaces, or null if that cannot be read.
 */
async function reconcile(draft: string, replaced: string | null): Promise<Reconciled> {
  const { tasks: latest, paused } = replaced ? await withBoard(replaced, readBoard) : { tasks: [], paused: [] };
  const byId = new Map(latest.map((task) => [task.id, task]));
  return withBoard(draft, async (board) => {
    const tasks = await allTasks(board);
    const parked: Reconciled["parked"] = [];
    for (const task of tasks.filter(({ state, pending }) => state !== "done" && (state !== "parked" || pending))) {
      const reason = reasonToPark(task, byId.get(task.id));
      if (!reason) continue;
      const message = `Restored from a backup. ${reason} See whether its work has landed, then retry or cancel it.`;
      // A task that waits for an answer is parked already, and keeps its question.
      if (task.state !== "parked") await board.call("parktask", { id: task.id, message });
      parked.push({ ...named(task), reason });
    }
    for (const { id } of (await board.call("listprojects", {})).projects) {
      if (paused.includes(id)) await board.call("updateproject", { id, quiesced: true });
    }
    const restored = new Set(tasks.map(({ id }) => id));
    return {
      parked,
      dropped: latest.filter(({ id }) => !restored.has(id)).map(named),
      stopped: latest.filter(({ status }) => status === "running").map(named),
    };
  });
}

function reasonToPark(task: Task, latest: Task | undefined): string | undefined {
  if (!latest) return "Nothing is known of what happened to it after the backup.";
  if (task.status !== "running" && latest.updated_at === task.updated_at) return undefined;
  return `It was ${latest.status.replace("_", " ")} on the board that was replaced.`;
}

async function readBoard(board: CrewApi): Promise<{ tasks: Task[]; paused: string[] }> {
  const { projects } = await board.call("listprojects", {});
  return { tasks: await allTasks(board), paused: projects.filter(({ quiesced }) => quiesced).map(({ id }) => id) };
}

function named({ id, title }: Task): Named {
  return { id, title };
}
