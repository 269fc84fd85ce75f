// During an upgrade, a worker that runs a released Crew shares the board and the locks with this one.
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { expect, it } from "vitest";
import { openDatabase, verifyDatabase } from "../../src/board/database.js";
import { MIGRATIONS } from "../../src/board/migrations.js";
import { tryLock } from "../../src/system/lock.js";
import { describeWith } from "../support/needs.js";
import { scratch } from "../support/scratch.js";
import { start } from "../system/other-process.js";

const worker = join(import.meta.dirname, "worker.mjs");
const loads = spawnSync(process.execPath, [worker, "lock", ":memory:"]).status === 0;
const HOW_TO_GET = "Build the released driver for this Node, with a C++ compiler: npm ci --prefix test/released-driver";

const startReleased = (...args) => start(process.execPath, [worker, ...args]);

describeWith(loads, HOW_TO_GET, "beside a worker on the released SQLite driver", () => {
  it("leaves it the lock that it holds, until it is killed", async () => {
    const path = join(scratch(), "lock");
    const holder = startReleased("lock", path);
    await expect.poll(holder.output).toBe("held\n");
    expect(tryLock(path)).toBeNull();
    holder.child.kill("SIGKILL");
    await holder.exited;
    expect(tryLock(path)).not.toBeNull();
  });

  it("keeps it from a lock until that is released", async () => {
    const path = join(scratch(), "lock");
    const lock = tryLock(path);
    // This opens and closes the file a second time, which must not drop the lock.
    expect(tryLock(path)).toBeNull();
    await expect.poll(startReleased("lock", path).output).toBe("SQLITE_BUSY\n");
    lock.release();
    await expect.poll(startReleased("lock", path).output).toBe("held\n");
  });

  it("loses no write of either, while it opens and closes the board under it", async () => {
    const file = join(scratch(), "board.db");
    openDatabase(file, MIGRATIONS).close();
    const released = startReleased("count", file);
    const closed = once(released.child, "close");
    const count = (db) => db.get("SELECT tasks_done FROM board").tasks_done;
    await expect.poll(released.output).not.toBe("");

    const enough = released.output().length + 100;
    let mine = 0;
    for (; released.child.exitCode === null && (mine < 100 || released.output().length < enough); mine++) {
      const db = openDatabase(file, MIGRATIONS);
      db.transact("BEGIN IMMEDIATE", () => db.run("UPDATE board SET tasks_done = ?", count(db) + 1));
      db.close();
      await setImmediate();
    }
    released.child.stdin.end();
    expect(await closed).toEqual([0, null]);

    verifyDatabase(file, MIGRATIONS);
    const db = openDatabase(file, MIGRATIONS);
    expect(count(db)).toBe(mine + released.output().length);
    db.close();
  });
});
