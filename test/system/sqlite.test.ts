import { copyFileSync, existsSync, readdirSync, readlinkSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { Database, finishClosing, isBusy, isDamaged } from "../../src/system/sqlite.js";
import { scratch } from "../support/scratch.js";

function open(file = join(scratch(), "test.db"), options = {}) {
  const db = new Database(file, options);
  onTestFinished(() => db.close());
  return db;
}

const withTable = () => open().exec("PRAGMA journal_mode = WAL; CREATE TABLE t (key TEXT UNIQUE)");

function failureOf(work) {
  try {
    work();
  } catch (error) {
    return { busy: isBusy(error), damaged: isDamaged(error) };
  }
}

it("gives up a transaction's lock, and its writes, when it closes", () => {
  const holder = withTable().exec("BEGIN IMMEDIATE");
  holder.run("INSERT INTO t VALUES (?)", "a");
  const other = open(holder.file, { timeout: 0 });
  expect(failureOf(() => other.run("INSERT INTO t VALUES (?)", "b"))).toEqual({ busy: true, damaged: false });
  holder.close();
  other.run("INSERT INTO t VALUES (?)", "b");
  expect(other.all("SELECT * FROM t")).toStrictEqual([{ key: "b" }]);
});

it("leaves every write in the file itself when it closes, so that the file can be moved", () => {
  const db = withTable();
  db.run("INSERT INTO t VALUES (?)", "a");
  db.close();
  const copy = join(scratch(), "copy.db");
  copyFileSync(db.file, copy);
  expect(open(copy).get("SELECT * FROM t")).toStrictEqual({ key: "a" });
});

it("tells apart texts that differ after a NUL, and stores undefined as null", () => {
  const db = withTable();
  for (const key of ["a", "a\0b", "a\0c", undefined]) db.run("INSERT INTO t VALUES (?)", key);
  expect(db.all("SELECT rowid FROM t WHERE key = ? OR key IS NULL ORDER BY 1", "a\0c")).toEqual([
    { rowid: 3 },
    { rowid: 4 },
  ]);
});

it("rolls back a transaction that fills the disk, and reports that cause", () => {
  const db = withTable().exec("PRAGMA max_page_count = 5");
  function fill() {
    for (const key of ["a", "b".repeat(100_000)]) db.run("INSERT INTO t VALUES (?)", key);
  }
  expect(() => db.transact("BEGIN IMMEDIATE", fill)).toThrow("database or disk is full");
  expect(db.transact("BEGIN", () => db.all("SELECT * FROM t"))).toEqual([]);
});

it("knows a damaged file from a wrong query, and writes nothing when read-only", () => {
  const file = join(scratch(), "text.db");
  writeFileSync(file, "Not a database. ".repeat(100));
  expect(failureOf(() => open(file).get("SELECT * FROM t"))).toEqual({ busy: false, damaged: true });
  expect(failureOf(() => open().get("SELECT * FROM t"))).toEqual({ busy: false, damaged: false });
  expect(() => open(withTable().file, { readOnly: true }).run("DELETE FROM t")).toThrow("readonly");
});

it.runIf(process.platform === "linux")("leaves no closed database open once finishClosing returns", async () => {
  const file = join(realpathSync(scratch()), "closed.db");
  const database = new Database(file).exec("PRAGMA journal_mode = WAL; CREATE TABLE t (n)");
  database.run("INSERT INTO t VALUES (?)", 1);
  database.close();
  await finishClosing();
  const links = readdirSync("/proc/self/fd").map((fd) => `/proc/self/fd/${fd}`);
  const open = links.filter((link) => existsSync(link)).map((link) => readlinkSync(link));
  expect(open.filter((path) => path.startsWith(file))).toEqual([]);
});
