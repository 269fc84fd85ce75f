import { ApiError } from "../api/errors.js";
import type { Database, RunResult, SqlValue } from "../system/sqlite.js";

/** The queries and transactions that the board makes on its connection. */
export class Store {
  constructor(private readonly db: Database) {}

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.db.get<Row>(sql, ...values);
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.db.all<Row>(sql, ...values);
  }

  run(sql: string, ...values: SqlValue[]): RunResult {
    return this.db.run(sql, ...values);
  }

  /** The result of a query that selects one number as `n`. */
  number(sql: string, ...values: SqlValue[]): number {
    return this.get<{ n: number }>(sql, ...values)?.n ?? 0;
  }

  /** The JSON in the `record` column of the first row. */
  record<T>(sql: string, ...values: SqlValue[]): T | undefined {
    const row = this.get<{ record: string }>(sql, ...values);
    return row && JSON.parse(row.record);
  }

  records<T>(sql: string, ...values: SqlValue[]): T[] {
    return this.all<{ record: string }>(sql, ...values).map((row) => JSON.parse(row.record));
  }

  /** Runs `work` on one snapshot of the board. */
  read<T>(work: () => T): T {
    return this.db.transact("BEGIN", work);
  }

  /** Takes the write lock before `work` reads anything, so what it checks still holds when it commits. */
  write<T>(work: () => T): T {
    return this.db.transact("BEGIN IMMEDIATE", work);
  }

  /** A write that a power cut may undo. The file stays sound, and the next ordinary write makes this one durable too. */
  writeUnsynced<T>(work: () => T): T {
    this.db.exec("PRAGMA synchronous = NORMAL");
    try {
      return this.write(work);
    } finally {
      this.db.exec("PRAGMA synchronous = FULL");
    }
  }

  close(): void {
    this.db.close();
  }
}

/** A WHERE clause, with its values, from those conditions whose value is given. Each has one `?`. */
export function where(conditions: Record<string, SqlValue | undefined>): [clause: string, values: SqlValue[]] {
  const given = Object.entries(conditions).flatMap(([sql, value]) => (value === undefined ? [] : [{ sql, value }]));
  const clause = given.length > 0 ? `WHERE ${given.map(({ sql }) => sql).join(" AND ")}` : "";
  return [clause, given.map(({ value }) => value)];
}

/** A cursor is the sequence number of the last row seen, so rows that come or go between pages shift nothing. */
export function readCursor(cursor: string | null | undefined): number | undefined {
  if (!cursor) return undefined;
  if (!/^\d{1,15}$/.test(cursor)) throw new ApiError("invalid", "cursor: expected the next_cursor of an earlier page.");
  return Number(cursor);
}

const EARLIEST = Date.parse("0000-01-01T00:00:00.000Z");
const LATEST = Date.parse("9999-12-31T23:59:59.999Z");

/** A caller's time in the one form that the board stores, which sorts as text and so needs a year of four digits. */
export function toUtc(time: string): string {
  return new Date(Math.min(Math.max(Date.parse(time), EARLIEST), LATEST)).toISOString();
}
