import type Database from "better-sqlite3";

export type SqlValue = string | number | null;

/** A connection whose statements are each prepared once. Values are always bound, never part of the text. */
export class Store {
  private readonly statements = new Map<string, Database.Statement<SqlValue[]>>();

  constructor(private readonly db: Database.Database) {}

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.prepare<Row>(sql).get(...values);
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.prepare<Row>(sql).all(...values);
  }

  run(sql: string, ...values: SqlValue[]): Database.RunResult {
    return this.prepare(sql).run(...values);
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
    return this.transact("BEGIN", work);
  }

  /** Takes the write lock before `work` reads anything, so what it checks still holds when it commits. */
  write<T>(work: () => T): T {
    return this.transact("BEGIN IMMEDIATE", work);
  }

  /** A write that a power cut may undo. The file stays sound, and the next ordinary write makes this one durable too. */
  writeLightly<T>(work: () => T): T {
    this.db.pragma("synchronous = NORMAL");
    try {
      return this.write(work);
    } finally {
      this.db.pragma("synchronous = FULL");
    }
  }

  close(): void {
    this.db.close();
  }

  private transact<T>(begin: string, work: () => T): T {
    this.run(begin);
    try {
      const result = work();
      this.run("COMMIT");
      return result;
    } finally {
      if (this.db.inTransaction) this.run("ROLLBACK");
    }
  }

  private prepare<Row>(sql: string): Database.Statement<SqlValue[], Row> {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.db.prepare<SqlValue[]>(sql);
      this.statements.set(sql, statement);
    }
    // The text of a query decides the shape of its rows, and the compiler cannot read it.
    return statement as Database.Statement<SqlValue[], Row>;
  }
}

/** A WHERE clause, with its values, from those conditions whose value is given. Each has one `?`. */
export function where(conditions: Record<string, SqlValue | undefined>): [clause: string, values: SqlValue[]] {
  const given = Object.entries(conditions).flatMap(([sql, value]) => (value === undefined ? [] : [{ sql, value }]));
  const clause = given.length > 0 ? `WHERE ${given.map(({ sql }) => sql).join(" AND ")}` : "";
  return [clause, given.map(({ value }) => value)];
}
