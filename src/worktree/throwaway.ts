import { randomBytes } from "node:crypto";
import { requireCommit } from "../git/objects.js";
import { crashPoint } from "../system/crash-point.js";
import { messageOf } from "../system/errors.js";
import { isAlive, thisProcess } from "../system/process-table.js";
import type { Unready } from "./contract.js";
import { create } from "./create.js";
import { removeFolder } from "./folder.js";
import { findOwned, OwnedWorktree, ownedNames } from "./owned.js";
import { recycleFolder } from "./pool/spares.js";
import type { Repo } from "./repo.js";
import { ensureRoot } from "./root.js";
import { tearDown } from "./setup.js";

export async function withCheckout<T>(
  repo: Repo,
  taskId: string,
  revision: string,
  work: (cwd: string) => Promise<T>,
): Promise<{ kind: "done"; value: T } | Unready> {
  await ensureRoot(repo);
  await removeAbandonedCheckouts(repo, taskId);
  const { commit } = await requireCommit(repo.git, revision);
  const name = `${taskId}.checkout-${randomBytes(4).toString("hex")}`;
  const fields = { taskId, project: repo.project.id, repository: repo.commonDir, base: commit, tip: commit };
  const owned = new OwnedWorktree(
    repo,
    name,
    repo.registry.write(name, { ...fields, stage: "creating", owner: thisProcess() }),
  );
  try {
    const unready = await create(owned, true);
    if (unready) return unready;
    crashPoint("checkout:made");
    return { kind: "done", value: await work(owned.cwd) };
  } finally {
    await removeCheckout(owned.uncancellable(), owned.entry.stage === "ready").catch((error: unknown) => {
      repo.host.warn(`Could not remove ${owned.path}: ${messageOf(error)}`);
      owned.update({ owner: null });
    });
  }
}

/** Removes the task's throwaway checkouts whose process is gone, and returns their paths. */
export async function removeAbandonedCheckouts(repo: Repo, taskId: string): Promise<string[]> {
  const names = ownedNames(repo).filter((name) => name.startsWith(`${taskId}.`));
  const abandoned = names
    .flatMap((name) => findOwned(repo, name) ?? [])
    .filter(({ entry: { owner } }) => owner === null || !isAlive(owner));
  for (const owned of abandoned) await removeCheckout(owned, false);
  return abandoned.map(({ path }) => path);
}

async function removeCheckout(owned: OwnedWorktree, reusable: boolean): Promise<void> {
  if (owned.entry.stage !== "creating") await tearDown(owned);
  await (reusable ? recycleFolder(owned) : removeFolder(owned));
  owned.repo.registry.remove(owned.name);
}
