import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../system/errors.js";
import { lstat } from "../system/files.js";
import { listCheckouts } from "./checkouts.js";
import { cleanup } from "./cleanup.js";
import type { SweepPermit, SweepReport } from "./contract.js";
import { TRASH } from "./folder.js";
import { allOwned, branchOf, findOwned } from "./owned.js";
import { POOL } from "./pool/bin.js";
import { isRegistered, REGISTRY } from "./registry.js";
import type { Repo } from "./repo.js";
import { removeAbandonedCheckouts } from "./throwaway.js";

export function owners(repo: Repo): string[] {
  const folders = allOwned(repo).filter(({ entry }) => entry.project === repo.project.id);
  return [...new Set(folders.map(({ taskId }) => taskId))];
}

export async function sweep(repo: Repo, permit: SweepPermit): Promise<SweepReport> {
  const report: SweepReport = { removed: [], kept: [], foreign: [] };
  for (const taskId of owners(repo)) {
    const what = findOwned(repo, taskId)?.path ?? join(repo.root, taskId);
    try {
      const reason = await permit(taskId, () => clear(repo, taskId, report));
      if (reason !== null) report.kept.push({ what, reason });
    } catch (error) {
      repo.host.signal?.throwIfAborted();
      report.kept.push({ what, reason: messageOf(error) });
    }
  }
  report.foreign = await findForeign(repo);
  return report;
}

async function clear(repo: Repo, taskId: string, report: SweepReport): Promise<void> {
  const record = (what: string, rescue: string | null) => {
    if (lstat(what)) report.kept.push({ what, reason: "It is still there after its removal." });
    else report.removed.push({ what, rescue });
  };
  for (const path of await removeAbandonedCheckouts(repo, taskId)) record(path, null);
  const owned = findOwned(repo, taskId);
  if (!owned) return;
  const outcome = await cleanup(repo, taskId);
  if (outcome.kind === "removed") record(owned.path, outcome.rescue);
  if (outcome.kind === "kept") report.kept.push({ what: owned.path, reason: outcome.reason });
}

/** What another project has registered, in this root or another, is Crew's too. */
async function findForeign(repo: Repo): Promise<string[]> {
  const names = existsSync(repo.root) ? readdirSync(repo.root).sort() : [];
  const listing = await repo.git.text(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/task"]);
  const branches = listing.split("\n").filter(Boolean);
  const owned = new Set(repo.registry.names().filter((name) => repo.registry.read(name)));
  const ownBranches = new Set([...owned].map(branchOf));
  const unclaimed = branches.filter((branch) => !ownBranches.has(branch));
  const elsewhere = unclaimed.length > 0 ? (await listCheckouts(repo)).filter(({ path }) => isRegistered(path)) : [];
  return [
    ...names
      .filter((name) => ![REGISTRY, POOL, ".git"].includes(name) && !owned.has(name.replace(TRASH, "")))
      .map((name) => join(repo.root, name))
      .filter((path) => lstat(path)),
    ...unclaimed.filter((branch) => !elsewhere.some(({ ref }) => ref === `refs/heads/${branch}`)),
  ];
}
