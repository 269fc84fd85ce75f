import { join } from "node:path";
import { contains } from "../git/objects.js";
import { readIfThere } from "../system/files.js";
import { allOwned, type OwnedWorktree } from "./owned.js";
import type { Repo } from "./repo.js";
import { rescueCommits } from "./rescue.js";

/** Moves that a person makes on purpose in their own checkout, and Crew's own. */
const DELIBERATE = /^(crew|merge|pull|rebase|reset|commit|cherry-pick|revert|am)\b/;

interface RefMove {
  line: string;
  from: string;
  to: string;
  message: string;
}

/**
 * Takes back what was done to the local target branch from inside a task's worktree, and rescues it. Git logs a move
 * of the branch that is checked out in that worktree's own log too, which tells an agent's commit from the user's.
 * Returns a sentence for each task that it concerned. Unless there is something to take back, it runs no git.
 */
export async function reclaimTarget(repo: Repo): Promise<string[]> {
  const { branch } = await repo.target();
  const ref = `refs/heads/${branch}`;
  const moves = readLog(join(repo.commonDir, "logs", ref));
  const last = moves.at(-1);
  if (!last || last.message.startsWith("crew")) return [];
  const seenByUser = new Set(readLog(join(repo.commonDir, "logs", "HEAD")).map(({ to }) => to));
  for (const owned of allOwned(repo)) {
    const own = readLog(join(owned.gitDir, "logs", "HEAD"));
    const first = moves[moves.findLastIndex((move) => !madeIn(own, move, seenByUser)) + 1];
    if (!first || first.from === last.to || /^0+$/.test(last.to)) continue;
    // A branch that the agent created, as `git switch main` does from a remote's, has no earlier place to go back to.
    const back = /^0+$/.test(first.from) ? first.to : first.from;
    if (back === last.to) continue;
    const rescue = await rescueCommits(owned, [last.to], `${branch} was moved from inside the task's worktree.`);
    const { code } = await repo.git.run(["update-ref", "-m", "crew: take back a worktree's move", ref, back, last.to]);
    if (code !== 0) continue;
    return [
      `${branch} was moved from inside ${owned.path}. It is back where it was, and the commits are in ${rescue}.`,
    ];
  }
  return [];
}

/** A sentence if a commit of the worktree's is on the target without Crew's doing, and could not be taken back. */
export async function uncheckedOnTarget(owned: OwnedWorktree): Promise<string[]> {
  const { branch } = await owned.repo.target();
  const ref = `refs/heads/${branch}`;
  const own = readLog(join(owned.gitDir, "logs", "HEAD")).filter(({ message }) => message.startsWith("commit"));
  for (const { line, from, to, message } of readLog(join(owned.repo.commonDir, "logs", ref))) {
    const made = own.find((commit) => commit.to === to);
    if (!made || from === to || message.startsWith("crew") || !(await contains(owned.repo.git, ref, to))) continue;
    // Work that Crew has accepted is on a branch that the user can see, and may merge on purpose.
    if (made.line !== line && (await contains(owned.repo.git, owned.entry.tip, to))) continue;
    const how =
      made.line === line
        ? `was committed on ${branch} from inside the worktree, unchecked, and others have built on it`
        : `was made in the worktree, and has been put on ${branch} unchecked, by you or by the task`;
    return [`${to.slice(0, 8)} ${how}. Review it.`];
  }
  return [];
}

function madeIn(own: readonly RefMove[], move: RefMove, seenByUser: ReadonlySet<string>): boolean {
  if (own.some(({ line }) => line === move.line)) return true;
  // `git branch -f`, `update-ref` or `push .`, to a commit that was made in the worktree.
  const bornHere = own.some(({ to, message }) => to === move.to && message.startsWith("commit"));
  return bornHere && !DELIBERATE.test(move.message) && !seenByUser.has(move.to);
}

function readLog(file: string): RefMove[] {
  const lines = (readIfThere(file) ?? "").split("\n").filter(Boolean).slice(-200);
  return lines.map((line) => {
    const [from = "", to = ""] = line.split(" ");
    return { line, from, to, message: line.split("\t")[1] ?? "" };
  });
}
