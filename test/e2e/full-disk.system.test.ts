// The disk is a small tmpfs. This file runs itself again in a private mount namespace, where nobody else sees it.
import { execFile, execFileSync, spawnSync } from "node:child_process";
import { readFileSync, readlinkSync, rmSync, statSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { packagePath } from "../../src/system/package.js";
import { Database } from "../../src/system/sqlite.js";
import { makeCrew } from "../support/crew.js";
import { describeWith } from "../support/needs.js";
import { git, makeRepo, scratch } from "../support/scratch.js";

const UNSHARE = process.getuid() === 0 ? ["-m"] : ["-r", "-m"];
const DISK_MB = 48;
const mounts = () => readlinkSync("/proc/self/ns/mnt");
const outer = process.env.CREW_TEST_OUTER_MOUNTS;

/** Mounts a small disk, and runs `make` with the temp folder on it. */
async function onSmallDisk(make) {
  const disk = scratch("disk");
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${DISK_MB}m`, "tmpfs", disk]);
  onTestFinished(() => void execFileSync("umount", ["-l", disk]));
  const roomy = tmpdir();
  vi.stubEnv("TMPDIR", disk);
  const made = await make();
  vi.stubEnv("TMPDIR", roomy);
  const ballast = join(disk, "ballast");
  return {
    made,
    fill(leaveMb = 0) {
      expect(() => writeFileSync(ballast, Buffer.alloc(DISK_MB << 20))).toThrow("ENOSPC");
      truncateSync(ballast, statSync(ballast).size - (leaveMb << 20));
    },
    free: () => rmSync(ballast),
  };
}

const WRITE = '[ -e a.md ] || echo "First." > a.md; hold write; pass';
const settings = { minFreeDiskMb: 20 };

async function expectLanded(crew, id) {
  await expect.poll(() => crew.status(id)).toBe("done");
  await crew.idle(id);
  expect(readFileSync(join(crew.repo, "a.md"), "utf8")).toBe("First.\n");
  expect(git(crew.repo, "rev-list", "--count", "main")).toBe("2");
  expect(git(crew.repo, "fsck", "--strict", "--no-dangling") + git(crew.repo, "status", "--porcelain")).toBe("");
  const board = new Database(crew.home.boardFile, { readOnly: true });
  expect(board.get("PRAGMA integrity_check").integrity_check).toBe("ok");
  board.close();
}

function inPrivateMounts() {
  it("waits at no cost while the repository's disk is full, and lands once there is room", async () => {
    const disk = await onSmallDisk(() => makeRepo());
    const config = { maxConsecutiveFailures: 1 };
    const crew = await makeCrew({ processes: true, repo: disk.made, agent: { Write: WRITE }, settings, config });
    const id = await crew.add("No room", { workflow: "docs" });
    await crew.tick([]);
    await crew.held("write");
    disk.fill();
    crew.release("write");
    await crew.idle(id);
    expect(await crew.trail(id)).toEqual(["Triage completed", "Write paused"]);
    expect((await crew.tick()).decisions).toMatchObject([{ action: "wait", code: "low_disk" }]);

    disk.free();
    await crew.drain();
    await expectLanded(crew, id);
  });

  it("keeps a result while the home's disk is full, and delivers it once there is room", async () => {
    const repo = makeRepo();
    const disk = await onSmallDisk(() => makeCrew({ processes: true, repo, settings }));
    const crew = disk.made;
    rmSync(crew.stage, { recursive: true });
    symlinkSync(scratch("stage"), crew.stage);
    crew.script({ Write: WRITE.replace("pass", 'pass; : > "$STAGE/ended.held"') });
    const daemon = await crew.daemon();
    const id = await crew.add("No room", { workflow: "docs" });
    await crew.held("write");
    disk.fill();
    crew.release("write");
    await crew.held("ended");
    const filing = crew.add("Too late", { brief: "x".repeat(200_000) });
    await expect(filing).rejects.toThrow("disk is full");
    expect((await crew.run("list")).stdout).toContain("No room");

    disk.free();
    await expectLanded(crew, id);
    expect((await crew.api.call("listtasks", {})).tasks).toHaveLength(1);
    expect((await daemon.stop()).code).toBe(0);
  });

  it("leaves the user's checkout whole when a landing would not fit", async () => {
    const disk = await onSmallDisk(() => makeRepo({ "big.txt": "Small.\n" }));
    const agent = { Write: "yes | head -c 6000000 > big.txt; pass", Review: "hold review; pass" };
    const crew = await makeCrew({ processes: true, repo: disk.made, agent, settings });
    const id = await crew.add("Too big", { workflow: "docs" });
    await crew.tick([]);
    await crew.held("review");
    disk.fill(2);
    crew.release("review");
    await crew.idle(id);
    expect((await crew.trail(id)).at(-1)).toBe("Integrate paused");
    expect(git(crew.repo, "status", "--porcelain")).toBe("");

    disk.free();
    await crew.drain();
    expect([await crew.status(id), statSync(join(crew.repo, "big.txt")).size]).toEqual(["done", 6_000_000]);
  });

  it("holds a task that fills the disk by itself to the failure cap", async () => {
    const disk = await onSmallDisk(() => scratch("tmp"));
    const agent = { Write: `head -c ${DISK_MB << 20} /dev/zero > "$TMPDIR/huge"` };
    const crew = await makeCrew({ agent, env: { TMPDIR: disk.made }, config: { maxConsecutiveFailures: 1 } });
    const id = await crew.add("Greedy", { workflow: "docs" });
    await crew.drain();
    expect((await crew.trail(id)).slice(1)).toEqual([...Array(3).fill("Write paused"), "Write failed"]);
    expect(await crew.status(id)).toBe("parked");
  });
}

function fromOutside() {
  it("corrupts nothing, and the task goes on once there is room", async () => {
    const vitest = [packagePath("node_modules", "vitest", "vitest.mjs"), "run", "test/e2e/full-disk.system.test.ts"];
    const options = { cwd: packagePath(), env: { ...process.env, CREW_TEST_OUTER_MOUNTS: mounts(), NO_COLOR: "1" } };
    const said = await new Promise((resolve) => {
      execFile("unshare", [...UNSHARE, process.execPath, ...vitest], options, (_, out, err) => resolve(out + err));
    });
    expect(said).toMatch(/Tests +(\d+) passed \(\1\)/);
  }, 600_000);
}

if (outer && outer !== mounts()) inPrivateMounts();
else {
  const canMount = spawnSync("unshare", [...UNSHARE, "mount", "-t", "tmpfs", "tmpfs", scratch()]).status === 0;
  describeWith(canMount && !outer, "It needs Linux, and leave to run `unshare -r -m`.", "a full disk", fromOutside);
}
