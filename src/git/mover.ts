import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { formatDuration, sleep, wakingDeadline } from "../system/clock.js";
import { crashPoint } from "../system/crash-point.js";
import { CrewError } from "../system/errors.js";
import { readIfThere, writeFileAtomic } from "../system/files.js";
import { identify, isAlive } from "../system/process-table.js";
import type { Git, GitHost } from "./git.js";

/** Where the pid and the output of a move are kept, and how long to wait for it. */
interface MoveRecords {
  crewDir: string;
  host: Pick<GitHost, "timeoutMs" | "signal">;
}

/**
 * Starts `script` as an orphan and prints its pid. It does nothing until told to on descriptor 3, which happens once
 * that pid is on disk: so either a successor knows to wait for it, or it never runs.
 */
const orphan = (script: string) => `log=$1; shift; (read -r go <&3 && exec 3<&- && ${script}) >"$log" 2>&1 & echo $!`;

/**
 * Runs the shell line that moves the local target, and returns what it printed. Cut short, it would leave the user's
 * checkout half written, so it has a session of its own, no tag, no parent and no pipe, and nothing ever kills it.
 * simple-git can give it none of that.
 */
export async function runMove(repo: MoveRecords, git: Git, script: string, args: readonly string[]): Promise<string> {
  const log = join(repo.crewDir, "move.log");
  const shell = spawn("/bin/sh", ["-c", orphan(script), "crew-move", log, ...args], {
    cwd: git.cwd,
    env: { ...git.env, GIT_REFLOG_ACTION: "crew" },
    detached: true,
    stdio: ["ignore", "pipe", "ignore", "pipe"],
  });
  const [, stdout, , gate] = shell.stdio;
  shell.on("error", () => stdout?.destroy());
  gate?.on("error", () => {});
  try {
    const mover = stdout && identify(Number(await text(stdout).catch(() => "")) || -1);
    if (!mover || !(gate instanceof Writable)) throw new CrewError(`Could not start git in ${git.cwd}. Try again.`);
    writeFileAtomic(recordOf(repo), `${mover.pid}\t${mover.start}`, 0o666, { flush: false });
    await new Promise((resolve) => gate.write("go\n", resolve));
  } finally {
    gate?.destroy();
  }
  crashPoint("land:moving");
  await awaitMove({ ...repo, host: { timeoutMs: repo.host.timeoutMs } });
  rmSync(recordOf(repo), { force: true });
  return readIfThere(log)?.trim() ?? "";
}

/** Waits for a move that is under way, whoever started it. */
export async function awaitMove(repo: MoveRecords): Promise<void> {
  const [pid, start = ""] = readIfThere(recordOf(repo))?.split("\t") ?? [];
  if (!pid) return;
  const { timeoutMs, signal } = repo.host;
  let expired = false;
  const deadline = wakingDeadline(timeoutMs, () => {
    expired = true;
  });
  try {
    for (let pauseMs = 2; isAlive({ pid: Number(pid), start }); pauseMs = Math.min(pauseMs * 1.2, 100)) {
      if (expired) {
        throw new CrewError(
          `Git (pid ${pid}) is still moving the target branch after ${formatDuration(timeoutMs)}, perhaps in a ` +
            `post-merge hook. Crew never interrupts it: see ${join(repo.crewDir, "move.log")}, and let it finish.`,
        );
      }
      await sleep(pauseMs, signal);
    }
  } finally {
    deadline.cancel();
  }
}

function recordOf(repo: MoveRecords): string {
  return join(repo.crewDir, "move.pid");
}
