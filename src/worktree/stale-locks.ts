import { existsSync, readdirSync, readlinkSync, rmSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../system/clock.js";
import { childEnvironment } from "../system/environment.js";
import { CrewError } from "../system/errors.js";
import { isInside, readIfThere } from "../system/files.js";
import { listProcesses } from "../system/process-table.js";
import { runProcess } from "../system/run-process.js";
import type { OwnedWorktree } from "./owned.js";

const PATIENCE_MS = 10_000;
const POLL_MS = 100;

/** Clears the locks that a killed git left on the worktree's own index and branch. A git that still runs is waited for. */
export async function clearStaleLocks(owned: OwnedWorktree): Promise<string[]> {
  const patience = Math.min(PATIENCE_MS, owned.repo.host.timeoutMs);
  for (let waited = 0; ; waited += POLL_MS) {
    const locks = locksOf(owned);
    if (locks.length === 0) return [];
    const pid = await gitAtWorkIn(owned);
    if (pid === undefined) {
      for (const lock of locks) rmSync(lock, { force: true });
      return locks;
    }
    if (waited >= patience) {
      throw new CrewError(`A git process (pid ${pid}) is still at work in ${owned.path}. Let it finish, or end it.`);
    }
    await sleep(POLL_MS, owned.repo.host.signal);
  }
}

function locksOf(owned: OwnedWorktree): string[] {
  const own = existsSync(owned.gitDir) ? readdirSync(owned.gitDir).filter((name) => name.endsWith(".lock")) : [];
  const branch = join(owned.repo.commonDir, `${owned.ref}.lock`);
  return [...own.map((name) => join(owned.gitDir, name)), ...(existsSync(branch) ? [branch] : [])];
}

/** Git closes a lock file while a hook or an editor runs, so the holder is known by its folder. */
async function gitAtWorkIn(owned: OwnedWorktree): Promise<number | undefined> {
  if (existsSync("/proc/self/cwd")) {
    return listProcesses().find(({ pid }) => {
      try {
        return (
          readIfThere(`/proc/${pid}/comm`)?.startsWith("git") && isInside(owned.path, readlinkSync(`/proc/${pid}/cwd`))
        );
      } catch {
        // It has ended, or it is another user's.
        return false;
      }
    })?.pid;
  }
  const { scope, timeoutMs } = owned.repo.host;
  const args = ["-a", "-c", "git", "-d", "cwd", "-Fpn"];
  const listing = await runProcess({
    command: "/usr/sbin/lsof",
    args,
    cwd: "/",
    env: childEnvironment(),
    scope,
    timeoutMs,
  });
  if (listing.end.kind !== "exited") {
    throw new CrewError(
      `Cannot tell whether git still runs in ${owned.path}. If not, delete the locks in ${owned.gitDir}.`,
    );
  }
  const found = [...listing.stdout.matchAll(/^p(\d+)\n(?:f.*\n)?n(.*)$/gm)].find(([, , cwd]) =>
    isInside(owned.path, cwd ?? "/"),
  );
  return found && Number(found[1]);
}
