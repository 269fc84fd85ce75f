import { createRequire } from "node:module";
import { setImmediate } from "node:timers/promises";
import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import { messageOf } from "./errors.js";

export type SqlValue = string | number | null;

export interface RunResult {
  changes: number;
  lastInsertRowid: number | bigint;
}

const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
/** Node 20 has no `node:sqlite`, and until these versions it is experimental and prints a warning. */
const USES_NODE_SQLITE = major >= 26 || (major === 24 && minor >= 15);

/** A process must load only one copy of SQLite: when one copy closes a file, the other loses its locks on that file. */
function loadDriver(): typeof import("@photostructure/sqlite") {
  if (USES_NODE_SQLITE) return createRequire(import.meta.url)("node:sqlite");
  return createRequire(import.meta.url)("@photostructure/sqlite");
}

/**
 * Call this before the process loads another release, and with it another copy of SQLite. The packaged driver closes a
 * file only when its statements are garbage collected, and if that came later, the new copy would lose its locks.
 */
export async function finishClosing(): Promise<void> {
  if (USES_NODE_SQLITE) return;
  const [{ setFlagsFromString }, { runInNewContext }] = await Promise.all([import("node:v8"), import("node:vm")]);
  setFlagsFromString("--expose-gc");
  runInNewContext("gc()");
  // V8 refuses cached code that was compiled under other flags.
  setFlagsFromString("--no-expose-gc");
  // The driver's finalizers run in the next turn of the event loop.
  await setImmediate();
}

/** A connection whose statements are each prepared once. Values are always bound, never part of the text. */
export class Database {
  readonly #connection: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();

  /** `timeout` is how many milliseconds a statement waits for another connection's lock. */
  constructor(
    readonly file: string,
    { readOnly = false, timeout = 5000 } = {},
  ) {
    this.#connection = new (loadDriver().DatabaseSync)(file, { readOnly, timeout });
  }

  /** Runs any number of statements that take no values. Use it to set a pragma, which may act only when prepared. */
  exec(sql: string): this {
    this.#connection.exec(sql);
    return this;
  }

  /** The drivers' rows have no prototype, so this and `all` copy them. */
  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    const row = this.#prepare(sql).get(...values.map(bindable));
    return row && { ...row };
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    const rows = this.#prepare(sql).all(...values.map(bindable));
    return rows.map((row) => ({ ...row }));
  }

  run(sql: string, ...values: SqlValue[]): RunResult {
    return this.#prepare(sql).run(...values.map(bindable));
  }

  /** Commits what `work` did, or rolls it back if it throws. Transactions do not nest. */
  transact<T>(begin: "BEGIN" | "BEGIN IMMEDIATE", work: () => T): T {
    this.run(begin);
    try {
      const result = work();
      this.run("COMMIT");
      return result;
    } finally {
      // SQLite has already rolled back after some errors, such as a full disk.
      if (this.#connection.isTransaction) this.run("ROLLBACK");
    }
  }

  /**
   * The packaged driver keeps the file open until the connection's statements are garbage collected. So this does at
   * once what SQLite would do then: it frees the locks, and moves the write-ahead log into the file.
   */
  close(): void {
    if (!this.#connection.isOpen) return;
    try {
      if (this.#connection.isTransaction) this.exec("ROLLBACK");
      if (!USES_NODE_SQLITE && this.#statements.size > 0) {
        this.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
      }
    } catch {
      // The file is read-only or damaged, or the disk is full. The log stays, and the next connection reads it.
    }
    this.#statements.clear();
    this.#connection.close();
  }

  #prepare(sql: string): StatementSyncInstance {
    const statement = this.#statements.get(sql) ?? this.#connection.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}

/** The drivers refuse `undefined`, and may cut a text at its first NUL, which would make two different keys equal. */
function bindable(value: SqlValue | undefined): SqlValue {
  return typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : (value ?? null);
}

// These two read SQLite's message, because the packaged driver gives no error code when a statement cannot be prepared.
export function isBusy(error: unknown): boolean {
  return messageOf(error).includes("database is locked");
}

export function isDamaged(error: unknown): boolean {
  return /file is not a database|disk image is malformed|malformed database schema/.test(messageOf(error));
}
