import { randomBytes } from "node:crypto";
import { requireCommit } from "../git/objects.js";
import { crashPoint } from "../system/crash-point.js";
import { messageOf } from "../system/errors.js";
import { isAlive, thisProcess } from "../system/process-table.js";
import type { Unready } from "./contract.js";
import { create } from "./create.js";
import { removeFolder } from "./folder.js";
import { recycleFolder } from "./pool/return-to-pool.js";
import { tearDown } from "./provision/setup.js";
import type { Repo } from "./repo.js";
import { ensureRoot } from "./root.js";
import { findSite, Site, siteNames } from "./site.js";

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
  const site = new Site(repo, name, repo.registry.write(name, { ...fields, stage: "creating", owner: thisProcess() }));
  try {
    const unready = await create(site, true);
    if (unready) return unready;
    crashPoint("checkout:made");
    return { kind: "done", value: await work(site.cwd) };
  } finally {
    await removeCheckout(site.uncancellable(), site.entry.stage === "ready").catch((error: unknown) => {
      repo.host.warn(`Could not remove ${site.path}: ${messageOf(error)}`);
      site.update({ owner: null });
    });
  }
}

/** Removes the task's throwaway checkouts whose process is gone, and returns their paths. */
export async function removeAbandonedCheckouts(repo: Repo, taskId: string): Promise<string[]> {
  const names = siteNames(repo).filter((name) => name.startsWith(`${taskId}.`));
  const abandoned = names
    .flatMap((name) => findSite(repo, name) ?? [])
    .filter(({ entry: { owner } }) => owner === null || !isAlive(owner));
  for (const site of abandoned) await removeCheckout(site, false);
  return abandoned.map(({ path }) => path);
}

async function removeCheckout(site: Site, reusable: boolean): Promise<void> {
  if (site.entry.stage !== "creating") await tearDown(site);
  await (reusable ? recycleFolder(site) : removeFolder(site));
  site.repo.registry.remove(site.name);
}
