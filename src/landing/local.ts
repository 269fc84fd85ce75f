import { join } from "node:path";
import { runMove } from "../git/mover.js";
import { ABSENT, contains, differences, GITLINK } from "../git/objects.js";
import { sleep } from "../system/clock.js";
import { CrewError } from "../system/errors.js";
import { diskSpace, lstat } from "../system/files.js";
import { findTargetCheckout, obstructedIn, type TargetCheckout } from "../worktree/checkouts.js";
import type { Merged, MoveResult, Obstacle } from "../worktree/contract.js";
import { type Repo, targetTip } from "../worktree/repo.js";

/** An editor's `git status` holds the index for a moment, and the user may be switching branches. */
const ATTEMPTS = 4;
const PAUSE_MS = 100;

/** `$1` is the target's ref, `$2` where it must still be, and `$3` where it goes. */
const SWAP = 'exec git update-ref -m "crew: land" "$1" "$3" "$2"';
const FAST_FORWARD =
  '[ "$(git rev-parse HEAD --symbolic-full-name HEAD)" = "$2\n$1" ] && ' +
  'exec git -c "branch.$4.mergeoptions=" -c gc.auto=0 -c maintenance.auto=false merge -q --ff-only ' +
  '--no-autostash --no-overwrite-ignore --no-verify-signatures "$3"';
/** Takes the files from the commit `$1` back to HEAD. Git changes nothing if that would lose an edit. */
const TAKE_BACK = 'exec git read-tree -m -u "$1" HEAD';

/** What stands in the way of moving the local target, as far as can be told beforehand. */
export async function localObstacle(repo: Repo, { paths }: Merged): Promise<Obstacle | null> {
  if ((await repo.target()).upstream) return null;
  for (let attempt = 1; ; attempt++) {
    const checkout = await findTargetCheckout(repo);
    if (!checkout) return null;
    const blocked = await obstructedIn(checkout, paths);
    if (blocked.length === 0) return null;
    const obstacle: Obstacle = { kind: "obstructed", checkout: checkout.path, paths: blocked };
    if (!checkout.busy) return obstacle;
    if (attempt === ATTEMPTS) return { ...obstacle, reason: checkout.busy };
    await sleep(PAUSE_MS, repo.host.signal);
  }
}

/** Moves the local branch: by a fast-forward where it is checked out, and otherwise by compare-and-swap. */
export async function moveLocal(given: Repo, merged: Merged): Promise<MoveResult> {
  // Once a move has begun, its outcome is reported even to a caller that has been cancelled.
  const repo = given.uncancellable();
  const { ref, branch } = await given.target();
  let output = "";
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const checkout = await findTargetCheckout(given);
    if (!checkout?.busy) {
      if (checkout) await requireDiskSpace(checkout, merged);
      const git = checkout?.git.without("GIT_DIR", "GIT_WORK_TREE") ?? repo.git;
      const arrived = await given.lock("move", async () => {
        output = await runMove(repo, git, checkout ? FAST_FORWARD : SWAP, [ref, merged.base, merged.commit, branch]);
        if (await contains(repo.git, ref, merged.commit)) return true;
        // Git writes the files first. If the branch then cannot move, the user's next commit would take them along.
        if (checkout && (await isStaged(repo, checkout, merged))) await runMove(repo, git, TAKE_BACK, [merged.commit]);
        return false;
      });
      if (arrived) return { kind: "arrived" };
    }
    if ((await targetTip(given)).commit !== merged.base) return { kind: "overtaken" };
    const obstacle = await localObstacle(given, merged);
    if (obstacle) return obstacle;
    await sleep(PAUSE_MS, given.host.signal);
  }
  return { kind: "refused", reason: `Git would not move ${branch} in ${repo.top}: ${output || "it gave no reason."}` };
}

/** Whether the checkout's index holds all that this landing changes. */
async function isStaged({ git }: Repo, { gitDir, path }: TargetCheckout, { commit, paths }: Merged): Promise<boolean> {
  const args = ["diff-index", "--cached", "--name-only", "-z", "--ignore-submodules=none", commit, "--"];
  const differing = new Set(await git.at(gitDir, path).fields(args));
  return paths.length > 0 && !paths.some((changed) => differing.has(changed));
}

const MB = 2 ** 20;
/** With this much free, the sizes are not worth a git call. */
const PLENTY = 2048 * MB;

/** A fast-forward deletes each file before it writes it, so a disk that fills leaves the user's checkout half written. */
async function requireDiskSpace({ path, gitDir, git }: TargetCheckout, { base, tree }: Merged): Promise<void> {
  const { freeBytes: free, blockBytes } = diskSpace(path);
  if (free >= PLENTY) return;
  const written = (await differences(git, base, tree)).filter(({ mode }) => mode !== ABSENT && mode !== GITLINK);
  const input = written.map(({ id }) => `${id}\n`).join("");
  const sizes = (await git.text(["cat-file", "--batch-check=%(objectsize)"], { input })).split("\n");
  const spare = MB + 2 * (lstat(join(gitDir, "index"))?.size ?? 0);
  const needed = sizes.reduce((sum, size) => sum + (Number(size) || 0) + blockBytes, spare);
  if (needed <= free) return;
  throw new CrewError(
    `No space left for the landing in ${path}: it needs ${Math.ceil(needed / MB)} MB, and ${Math.floor(free / MB)} MB are free.`,
  );
}
