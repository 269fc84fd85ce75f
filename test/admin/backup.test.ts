import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { backUp, restore } from "../../src/admin/backup.js";
import { openBoard } from "../../src/board/open.js";
import { openHome } from "../../src/settings/home.js";
import { identify } from "../../src/system/process-table.js";
import { Database } from "../../src/system/sqlite.js";
import { makeCrew } from "../support/crew.js";
import { git, scratch } from "../support/scratch.js";

const docs = { workflow: "docs" };

async function statuses(file) {
  const board = openBoard(file);
  const { tasks } = await board.call("listtasks", {});
  await board.close();
  return tasks.map(({ title, status }) => `${title} ${status}`);
}

it("restores under a running daemon, and builds nothing twice", async () => {
  const agent = { Write: 'echo x > "$TITLE.md"; hold "$TITLE"; pass' };
  const crew = await makeCrew({ agent });
  await crew.daemon();
  const landed = await crew.add("landed", docs);
  await crew.held("landed");
  const backup = (await crew.run("backup")).stdout.trim();
  const bytes = readFileSync(backup);
  crew.release("landed");
  await expect.poll(() => crew.status(landed)).toBe("done");
  const later = await crew.add("later", docs);
  const pid = await crew.held("later");
  const { worker } = (await crew.sessions(later)).at(-1);

  const restored = JSON.parse((await crew.run("restore", backup, "--json")).stdout);
  expect(restored).toMatchObject({ parked: [{ id: landed }], dropped: [{ id: later }], stopped: [{ id: later }] });
  expect(await crew.task(landed)).toMatchObject({ status: "parked", park_reason: expect.stringContaining("was done") });
  await expect.poll(() => [identify(pid), identify(worker.pid)]).toEqual([undefined, undefined]);
  expect(readFileSync(join(crew.repo, ".worktrees", later, "later.md"), "utf8")).toBe("x\n");

  crew.release("next");
  const next = await crew.add("next", docs);
  await expect.poll(() => crew.status(next)).toBe("done");
  expect([crew.calls(landed, "Write"), git(crew.repo, "rev-list", "--count", "main")]).toEqual([1, "3"]);
  expect(await statuses(restored.replaced)).toEqual(["landed done", "later running"]);
  expect([readFileSync(backup).equals(bytes), statSync(backup).mode & 0o777]).toEqual([true, 0o600]);
});

it("undoes no revocation, spending or pause, and leaves an untouched task queued", async () => {
  const { home, api, add } = await makeCrew();
  await add("untouched");
  const id = await add("started");
  const { secret } = await api.call("createtoken", { name: "laptop", scope: "worker" });
  const backup = backUp(home, scratch());
  await api.call("revoketoken", { name: "laptop" });
  const { session } = await api.call("claimtask", { id, step: "Build", identity: "wren", after: null });
  await api.call("heartbeat", { session_id: session.id, usage: { costUsd: 7 } });
  await api.call("updateproject", { id: "shop", quiesced: true });

  await restore(home, backup);
  expect(await statuses(home.boardFile)).toEqual(["untouched queued", "started parked"]);
  expect(api.authenticate(secret)).toBeNull();
  const state = await api.call("getdispatchstate", {});
  expect(state).toMatchObject({ spend_today: { total: { usd: 7 } }, projects: [{ quiesced: true }] });
});

it("replaces a damaged board once no daemon runs, and keeps the damaged file", async () => {
  const crew = await makeCrew();
  await crew.add("open");
  await crew.add("finished", { state: "done" });
  const backup = backUp(crew.home);
  const home = openHome(scratch());
  writeFileSync(home.boardFile, "Not a board. ".repeat(100));
  writeFileSync(home.daemonFile, JSON.stringify({ pid: process.pid, url: "http://127.0.0.1:1" }));
  await expect(restore(home, backup)).rejects.toThrow("Stop the daemon");
  writeFileSync(home.daemonFile, "");
  const { replaced } = await restore(home, backup);
  expect(await statuses(home.boardFile)).toEqual(["open parked", "finished done"]);
  expect(readFileSync(replaced, "utf8")).toBe("Not a board. ".repeat(100));
});

it.each([
  ["an empty file", "it is empty", (file) => writeFileSync(file, "")],
  ["half a file", "damaged", (file) => writeFileSync(file, readFileSync(file).subarray(0, 20_000))],
  ["a newer version's board", "newer Crew", (file) => new Database(file).exec("PRAGMA user_version = 999").close()],
])("refuses to restore %s, and changes nothing", async (_, message, spoil) => {
  const { home, add } = await makeCrew();
  const backup = backUp(home, join(scratch(), "copy.db"));
  await add("kept");
  spoil(backup);
  await expect(restore(home, backup)).rejects.toThrow(message);
  expect([await statuses(home.boardFile), existsSync(home.path("backups"))]).toEqual([["kept queued"], false]);
});

it("never writes a backup over a file", async () => {
  const { home } = await makeCrew();
  expect(() => backUp(home, home.settingsFile)).toThrow("already exists");
  expect(JSON.parse(readFileSync(home.settingsFile, "utf8"))).toHaveProperty("providers");
});
