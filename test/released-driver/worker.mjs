// Uses a lock or the board as a released worker does, with its driver and its settings. It stays until stdin ends.
import Database from "better-sqlite3";

const [job, file] = process.argv.slice(2);

if (job === "lock") {
  const lock = new Database(file, { timeout: 0 });
  try {
    lock.pragma("journal_mode = MEMORY");
    lock.exec("BEGIN IMMEDIATE");
    console.log("held");
  } catch (error) {
    console.log(error.code);
  }
  for await (const _ of process.stdin);
  lock.close();
}

// Adds to the count of finished tasks until stdin ends, and prints a dot for each commit.
if (job === "count") {
  const board = new Database(file, { timeout: 30_000 });
  board.pragma("journal_mode = WAL");
  board.pragma("synchronous = FULL");
  const addOne = board.transaction(() => {
    const count = board.prepare("SELECT tasks_done FROM board").pluck().get();
    board.prepare("UPDATE board SET tasks_done = ?").run(count + 1);
  });
  const timer = setInterval(() => {
    addOne.immediate();
    process.stdout.write(".");
  }, 1);
  for await (const _ of process.stdin);
  clearInterval(timer);
  board.close();
}
