// Git removes its lock files when it fails, and leaves them when it is killed.
import { existsSync, readlinkSync, rmSync } from "node:fs";
import { sleep } from "../system/clock.js";
import { childEnvironment } from "../system/environment.js";
import { CrewError } from "../system/errors.js";
import { isInside, lstat, readIfThere } from "../system/files.js";
import type { ProcessScope } from "../system/process-scope.js";
import { listProcesses } from "../system/process-table.js";
import { runProcess } from "../system/run-process.js";

const PATIENCE_MS = 10_000;
const POLL_MS = 100;

interface Host {
  scope: ProcessScope;
  timeoutMs: number;
  signal?: AbortSignal;
}

/** Removes the locks that `find` lists, once no git is at work in `folder`. Returns those that it removed. */
export async function removeStaleLocks(host: Host, folder: string, find: () => string[]): Promise<string[]> {
  const patience = Math.min(PATIENCE_MS, host.timeoutMs);
  for (let waited = 0; ; waited += POLL_MS) {
    const locks = find().filter((lock) => lstat(lock));
    if (locks.length === 0) return [];
    const pid = await gitAtWorkIn(host, folder, locks);
    if (pid === undefined) {
      for (const lock of locks) rmSync(lock, { force: true });
      return locks;
    }
    if (waited >= patience) {
      throw new CrewError(`A git process (pid ${pid}) is still at work in ${folder}. Let it finish, or end it.`);
    }
    await sleep(POLL_MS, host.signal);
  }
}

/** Git closes a lock file while a hook or an editor runs, so the holder is known by its folder. */
async function gitAtWorkIn({ scope, timeoutMs }: Host, folder: string, locks: string[]): Promise<number | undefined> {
  if (existsSync("/proc/self/cwd")) {
    return listProcesses().find(({ pid }) => {
      try {
        return (
          readIfThere(`/proc/${pid}/comm`)?.startsWith("git") && isInside(folder, readlinkSync(`/proc/${pid}/cwd`))
        );
      } catch {
        // It has ended, or it is another user's.
        return false;
      }
    })?.pid;
  }
  const lsof = { command: "/usr/sbin/lsof", args: ["-a", "-c", "git", "-d", "cwd", "-Fpn"] };
  const listing = await runProcess({ ...lsof, cwd: "/", env: childEnvironment(), scope, timeoutMs });
  if (listing.end.kind !== "exited") {
    throw new CrewError(`Cannot tell whether git still runs in ${folder}. If not, delete ${locks.join(" and ")}.`);
  }
  const processes = [...listing.stdout.matchAll(/^p(\d+)\n(?:f.*\n)?n(.*)$/gm)];
  const found = processes.find(([, , cwd]) => isInside(folder, cwd ?? "/"));
  return found && Number(found[1]);
}

/** The locks outside a worktree that Crew's own fetches, pushes, rescues and deletions of branches take. */
const SHARED_LOCK = /'(\/[^\n]*\/(?:packed-refs|refs\/(?:crew|remotes)\/[^'\n]+)\.lock)'/;
/** Git holds such a lock for a moment. This allows for one that runs in another checkout, where it is not looked for. */
const SETTLED_MS = 2000;

/** Clears the shared lock that a command failed on, if its holder is gone. Returns whether the lock is gone. */
export async function clearLockNamedIn(stderr: string, host: Host, folder: string): Promise<boolean> {
  const lock = SHARED_LOCK.exec(stderr)?.[1];
  const seen = lock && lstat(lock);
  if (!seen) return false;
  await sleep(Math.min(Math.max(seen.mtimeMs + SETTLED_MS - Date.now(), 0), SETTLED_MS), host.signal);
  // With `packed-refs.lock` goes the draft that git writes while it holds that.
  const files = () =>
    lstat(lock)?.ctimeMs === seen.ctimeMs ? [lock.replace(/(?<=packed-refs)\.lock$/, ".new"), lock] : [];
  await removeStaleLocks(host, folder, files);
  return true;
}
