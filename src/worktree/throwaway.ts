import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { overlaps, requireCommit } from "../git/objects.js";
import { readStatus } from "../git/status.js";
import { crashPoint } from "../system/crash-point.js";
import { messageOf } from "../system/errors.js";
import { isWritable } from "../system/files.js";
import { isAlive, thisProcess } from "../system/process-table.js";
import type { CleanCheckout, Unready } from "./contract.js";
import { create } from "./create.js";
import { removeFolder } from "./folder.js";
import { findOwned, OwnedWorktree, ownedNames } from "./owned.js";
import { discard } from "./pool/bin.js";
import { recycleFolder } from "./pool/spares.js";
import { leadsBack } from "./redirect.js";
import { clearStaleLocks } from "./repair.js";
import type { Repo } from "./repo.js";
import { cleanCheckoutRoot, ensureRoot } from "./root.js";
import { tearDown } from "./setup.js";
import { stage, withScratchIndex } from "./snapshot.js";

const LONGEST_PATCH_BYTES = 100_000;

export async function withCheckout<T>(
  repo: Repo,
  taskId: string,
  revision: string,
  work: (owned: OwnedWorktree) => Promise<T>,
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
    return { kind: "done", value: await work(owned) };
  } finally {
    await removeCheckout(owned.uncancellable(), owned.entry.stage === "ready").catch((error: unknown) => {
      repo.host.warn(`Could not remove ${owned.path}: ${messageOf(error)}`);
      owned.update({ owner: null });
    });
  }
}

export async function withCleanCheckout<T>(
  repo: Repo,
  taskId: string,
  revision: string,
  work: (checkout: CleanCheckout) => Promise<T>,
): Promise<{ kind: "done"; value: T } | { kind: "leads_back"; reason: string } | Unready> {
  const root = cleanCheckoutRoot(repo);
  const beside = root === repo.root ? null : root;
  if (beside && !isWritable(beside)) {
    const cause = `Checks under ${repo.root} would find the files of ${repo.top} in a parent folder, and Crew cannot create ${beside}.`;
    const fix = `Name a folder outside the repository: crew project set ${repo.project.id} worktree_root FOLDER`;
    return { kind: "leads_back", reason: `${cause} ${fix}` };
  }
  const worktreePath = findOwned(repo, taskId)?.path ?? join(repo.root, taskId);
  const run = await withCheckout(beside ? repo.withRoot(beside) : repo, taskId, revision, async (owned) => {
    const reason = leadsBack(owned);
    if (reason) return { kind: "leads_back" as const, reason };
    return { kind: "done" as const, value: await work(await cleanCheckout(owned, worktreePath)) };
  });
  return run.kind === "done" ? run.value : run;
}

async function cleanCheckout(owned: OwnedWorktree, worktreePath: string): Promise<CleanCheckout> {
  const { git, path, cwd } = owned;
  const { tip, altered, copied, created } = owned.entry;
  const edited = Object.keys(altered);
  const afterSetup =
    edited.length === 0
      ? tip
      : await withScratchIndex(owned, async (scratch) => {
          await scratch.text(["read-tree", tip]);
          return stage(owned, scratch, edited);
        });
  const untracked = async () =>
    (await readStatus(git, "ignored")).entries.flatMap(({ kind, path }) =>
      /ignored|untracked/.test(kind) ? path : [],
    );
  /** The files that git does not track, as they were before the latest command. Null until the first. */
  let known: string[] | null = null;
  return {
    ...{ path, cwd, worktreePath },
    async restore() {
      if (known === null) {
        known = [...copied, ...created];
        return;
      }
      await clearStaleLocks(owned);
      await git.text(["update-ref", "--no-deref", "HEAD", tip]);
      await git.text(["read-tree", "--reset", "-u", afterSetup]);
      if (afterSetup !== tip) await git.text(["read-tree", "--reset", tip]);
      known = await untracked();
    },
    async undo() {
      await clearStaleLocks(owned);
      const patch = await git.run(["diff-index", "--patch", afterSetup], { maxBytes: LONGEST_PATCH_BYTES });
      const bare = (name: string) => name.replace(/\/$/, "");
      const old = known?.map(bare) ?? [];
      for (const name of (await untracked()).map(bare)) {
        if (!old.some((other) => overlaps(name, other))) await discard(owned.repo, join(path, name));
      }
      return patch.stdout;
    },
  };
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
