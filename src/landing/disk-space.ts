import { statfsSync } from "node:fs";
import { join } from "node:path";
import { ABSENT, differences, GITLINK } from "../git/objects.js";
import { CrewError } from "../system/errors.js";
import { lstat } from "../system/files.js";
import type { Merged } from "../worktree/contract.js";
import type { TargetCheckout } from "../worktree/user-checkout.js";

const MB = 2 ** 20;
/** With this much free, the sizes are not worth a git call. */
const PLENTY = 2048 * MB;

/** A fast-forward deletes each file before it writes it, so a disk that fills leaves the user's checkout half written. */
export async function requireDiskSpace({ path, gitDir, git }: TargetCheckout, { base, tree }: Merged): Promise<void> {
  const { bavail, bsize } = statfsSync(path);
  const free = bavail * bsize;
  if (free >= PLENTY) return;
  const written = (await differences(git, base, tree)).filter(({ mode }) => mode !== ABSENT && mode !== GITLINK);
  const input = written.map(({ id }) => `${id}\n`).join("");
  const sizes = (await git.text(["cat-file", "--batch-check=%(objectsize)"], { input })).split("\n");
  const spare = MB + 2 * (lstat(join(gitDir, "index"))?.size ?? 0);
  const needed = sizes.reduce((sum, size) => sum + (Number(size) || 0) + bsize, spare);
  if (needed <= free) return;
  throw new CrewError(
    `No space left for the landing in ${path}: it needs ${Math.ceil(needed / MB)} MB, and ${Math.floor(free / MB)} MB are free.`,
  );
}
