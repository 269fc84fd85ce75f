import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { resolveCommit } from "../git/objects.js";
import { crashPoint } from "../system/crash-point.js";
import { CrewError } from "../system/errors.js";
import { listSome } from "../system/text.js";
import { branchTip } from "./branch.js";
import { listCheckouts } from "./checkouts.js";
import type { Unready } from "./contract.js";
import { addWorktree, removeFolder } from "./folder.js";
import { discard, emptyBin } from "./pool/bin.js";
import { keepOriginal } from "./pool/return-to-pool.js";
import { fillWorktree } from "./pool/reuse.js";
import { provision } from "./provision/setup.js";
import { rescueDetachedHead } from "./repair.js";
import { readIfThere, type Site } from "./site.js";
import { clearStaleLocks } from "./stale-locks.js";
import { strandedCommits, updateSubmodules } from "./submodules.js";

/** Makes the site's folder, from nothing if `brandNew`, else over what is left of an earlier one, and provisions it. */
export async function create(site: Site, brandNew: boolean): Promise<Unready | null> {
  if (!brandNew) {
    const obstacle = await clearRemains(site);
    if (obstacle) return { kind: "failed", reason: obstacle };
  }
  let caches: string[];
  try {
    caches = await checkOut(site, brandNew);
  } catch (error) {
    if (!(error instanceof CrewError) || site.repo.host.signal?.aborted) throw error;
    await undoCreation(site);
    return { kind: "failed", reason: `Cannot make a worktree. ${error.message}${filterAdvice(site, error.message)}` };
  }
  crashPoint("prepare:checked-out");
  const failure = await provision(site, true);
  if (!failure || caches.length === 0) return failure;
  // What an earlier task left may be the cause, and must not fail this one.
  site.repo.host.warn(`Set-up failed with ${listSome(caches)} from an earlier task, and ran again without.`);
  for (const cache of caches) await discard(site.repo, join(site.path, cache));
  emptyBin(site.repo);
  return provision(site, false);
}

async function clearRemains(site: Site): Promise<string | null> {
  const other = (await listCheckouts(site.repo).catch(() => [])).find(
    ({ ref, path }) => ref === site.ref && path !== site.path,
  );
  if (other && existsSync(other.path)) {
    return `${site.branch} is checked out in ${other.path}. Switch that to another branch, or move it to ${site.path}.`;
  }
  if (site.entry.stage !== "creating") {
    const [stranded] = await strandedCommits(site);
    if (stranded) return `${stranded} Its git dir is under ${site.gitDir}.`;
    await rescueDetachedHead(site);
  }
  await clearStaleLocks(site);
  const { moving } = site.entry;
  if (moving) await site.repo.git.text(["update-ref", site.ref, moving.to]);
  site.update({ stage: "creating", beforeSetup: null, moving: null });
  await removeFolder(site);
  await branchTip(site);
  return null;
}

/** Returns the cache folders that it inherited. */
async function checkOut(site: Site, brandNew: boolean): Promise<string[]> {
  const { tip, created } = site.entry;
  const commit = brandNew || site.isThrowaway ? tip : (await branchTip(site)).commit;
  if (site.isThrowaway) await addWorktree(site, ["--detach", tip]);
  // Tracking would write the shared config, which is also what makes simultaneous adds fail.
  else await addWorktree(site, brandNew ? ["--no-track", "-b", site.branch, tip] : ["--force", site.branch]);
  crashPoint("prepare:added");
  const caches = await fillWorktree(site, commit);
  const original = keepOriginal(site, commit);
  const { config, prefix } = site.repo;
  const usesLfs = /^[^#\n]*\bfilter=lfs\b/m.test(readIfThere(join(site.path, ".gitattributes")) ?? "");
  if (usesLfs && !config.has("filter.lfs.process") && !config.has("filter.lfs.smudge")) {
    throw new CrewError("The repository's .gitattributes asks for the filter lfs, which git does not know.");
  }
  await updateSubmodules(site);
  if (!existsSync(site.cwd) && !site.isThrowaway && brandNew) {
    const fields = site.repo.project.repo_dir ? "repo_path and repo_dir" : "repo_path";
    throw new CrewError(`The target branch has no folder ${prefix}. Commit it there, or set the project's ${fields}.`);
  }
  mkdirSync(site.cwd, { recursive: true });
  site.update({ stage: "provisioning", original, created: [...created, ...caches.map((cache) => `${cache}/`)] });
  return caches;
}

/** A branch that holds work stays, and so does its entry. */
async function undoCreation(site: Site): Promise<void> {
  const { git, registry } = site.repo;
  await removeFolder(site);
  const tip = site.isThrowaway ? null : await resolveCommit(git, site.ref);
  if (tip && tip.commit !== site.entry.base) return;
  if (tip) await site.repo.lock("metadata", () => git.text(["update-ref", "-d", site.ref, tip.commit]));
  registry.remove(site.name);
}

function filterAdvice(site: Site, message: string): string {
  if (!/\bfilter\b/.test(message)) return "";
  if (/\bgit-lfs\b|filter lfs\b/.test(message)) {
    return `\nInstall Git LFS, then run \`git lfs install\` and \`git lfs fetch\` in ${site.repo.top}.`;
  }
  return "\nInstall the program behind that filter, and put it on the daemon's PATH.";
}
