import { existsSync, readdirSync, readlinkSync, rmSync } from "node:fs";
import { join } from "node:path";
import { contains, resolveCommit } from "../git/objects.js";
import { sleep } from "../system/clock.js";
import { childEnvironment } from "../system/environment.js";
import { CrewError } from "../system/errors.js";
import { isInside, lstat, readIfThere } from "../system/files.js";
import { listProcesses } from "../system/process-table.js";
import { runProcess } from "../system/run-process.js";
import { branchTip, resumeMove } from "./branch.js";
import { listCheckouts } from "./checkouts.js";
import { adminsOf, reattach, relink } from "./folder.js";
import { branchOf, OwnedWorktree } from "./owned.js";
import { type Repo, targetTip } from "./repo.js";
import { rescueCommits } from "./rescue.js";
import { recordSetup } from "./setup.js";

/** Makes git work again in a folder that is present, and changes none of the task's files. Returns what it put right. */
export async function repair(owned: OwnedWorktree): Promise<string[]> {
  const notes: string[] = [];
  if (!owned.hasGitDir) {
    await branchTip(owned);
    await reattach(owned);
    notes.push("Git had lost its records of the worktree. They were made anew, and its files kept.");
  }
  const relinked = relink(owned);
  if (relinked) notes.push(relinked);
  for (const lock of await clearStaleLocks(owned)) notes.push(`A killed git had left ${lock} behind. It was removed.`);
  await recordSetup(owned);
  await resumeMove(owned);
  return notes;
}

/** Registers again a task whose entry was deleted while its branch lives on. Null if there is no such branch. */
export async function adopt(repo: Repo, taskId: string): Promise<OwnedWorktree | null> {
  const ref = `refs/heads/${branchOf(taskId)}`;
  const tip = await resolveCommit(repo.git, ref);
  if (!tip || repo.registry.read(taskId)) return null;
  const path = join(repo.root, taskId);
  const [admin = null] = adminsOf(repo, path);
  if (lstat(path) && admin === null) return null;
  const other = (await listCheckouts(repo)).find((checkout) => checkout.ref === ref && checkout.path !== path);
  if (other && lstat(other.path)) {
    throw new CrewError(
      `${branchOf(taskId)} is checked out in ${other.path}, outside ${repo.root}. Switch that to another branch.`,
    );
  }
  const target = await targetTip(repo);
  const base = (await repo.git.maybe(["merge-base", tip.commit, target.commit])) ?? target.commit;
  const fields = { taskId, project: repo.project.id, repository: repo.commonDir, admin, base, tip: base };
  return new OwnedWorktree(repo, taskId, repo.registry.write(taskId, { ...fields, stage: "provisioning" }));
}

/** The git dir of a folder that is gone may be all that still holds the commits made off the branch. */
export async function rescueDetachedHead(owned: OwnedWorktree): Promise<string | null> {
  if (!owned.hasGitDir) return null;
  const git = owned.repo.git.at(owned.gitDir, owned.gitDir);
  if ((await git.maybe(["symbolic-ref", "-q", "HEAD"])) !== null) return null;
  const head = await resolveCommit(git, "HEAD");
  if (!head || (await contains(git, (await branchTip(owned)).commit, head.commit))) return null;
  return rescueCommits(owned, [head.commit], "The worktree was deleted while it was on a detached HEAD.");
}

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
