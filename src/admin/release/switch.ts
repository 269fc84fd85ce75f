import { existsSync, mkdirSync, realpathSync, renameSync, rmSync } from "node:fs";
import { lock } from "proper-lockfile";
import type { Home } from "../../settings/home.js";
import { CrewError, codeOf, messageOf } from "../../system/errors.js";
import { writeLauncher } from "../service/launcher-script.js";
import { SmokeTest } from "./smoke.js";
import { type Progress, type Staged, stage } from "./stage.js";
import {
  activate,
  activeRelease,
  clearScratch,
  listReleases,
  prune,
  type Release,
  releaseFolder,
  scratchFolder,
  writeRecord,
} from "./store.js";

export interface Switched {
  release: Release;
  /** What was active before. */
  from: string | null;
  pruned: string[];
}

/** Stages a release, tries it, and only then makes it the active one. */
export function deploy(home: Home, given: string, progress: Progress): Promise<Switched> {
  return switching(home, `deploy ${given}`, async (scratch, assertHeld) => {
    if (!existsSync(given)) throw new CrewError("There is no such path. Name a checkout, a package or its tarball.");
    const source = realpathSync(given);
    const staged = await stage(source, scratch, progress);
    progress.say("Trying it on a scratch task, and on a copy of this home.");
    const trial = new SmokeTest(staged.folder, `${scratch}/trial`, progress.signal);
    await trial.writeRegistry();
    await trial.landTask();
    await trial.readHome(home);

    const { id, same } = await chooseName(home, staged, scratch);
    assertHeld();
    const from = activeRelease(home) ?? null;
    const { version, commit, fingerprint } = staged;
    const previous = from === id ? (same?.previous ?? null) : from;
    const deployed_at = new Date().toISOString();
    const release = { id, version, commit, source, fingerprint, node: process.version, deployed_at, previous };
    writeRecord(same ? releaseFolder(home, id) : staged.folder, release);
    if (!same) renameSync(staged.folder, releaseFolder(home, id));
    writeLauncher(home);
    activate(home, id);
    return { release, from, pruned: prune(home) };
  });
}

/** Goes back to the release that was active before this one, or to the one that `prefix` names. */
export function rollBack(home: Home, prefix: string | undefined, signal?: AbortSignal): Promise<Switched> {
  return switching(home, "roll back", async (scratch, assertHeld) => {
    const releases = listReleases(home);
    const from = activeRelease(home) ?? null;
    const wanted = prefix ?? releases.find(({ id }) => id === from)?.previous;
    if (!wanted) throw new CrewError("There is no earlier release.");
    const exact = releases.filter(({ id }) => id === wanted);
    const [release, other] = exact.length > 0 || !prefix ? exact : releases.filter(({ id }) => id.startsWith(wanted));
    if (!release || other) {
      throw new CrewError(
        `${other ? "Several releases match" : "No release matches"} ${wanted}: see \`crew release list\`.`,
      );
    }
    await new SmokeTest(releaseFolder(home, release.id), scratch, signal).readHome(home);
    assertHeld();
    activate(home, release.id);
    return { release, from, pruned: [] };
  });
}

/** A release is never rewritten. Other files under the same commit or version, or a damaged copy, get a new name. */
async function chooseName(home: Home, staged: Staged, scratch: string): Promise<{ id: string; same?: Release }> {
  const base = staged.commit?.slice(0, 12) ?? staged.version;
  const releases = listReleases(home);
  for (const same of releases.filter(({ id }) => id === base || id.startsWith(`${base}_`))) {
    if (same.fingerprint !== staged.fingerprint) continue;
    const trial = new SmokeTest(releaseFolder(home, same.id), `${scratch}/${same.id}`);
    const [outcome] = await Promise.allSettled([trial.landTask()]);
    if (outcome.status === "fulfilled") return { id: same.id, same };
  }
  for (let count = 1; ; count++) {
    const id = count === 1 ? base : `${base}_${count}`;
    if (!existsSync(releaseFolder(home, id))) return { id };
  }
}

async function switching(
  home: Home,
  intent: string,
  work: (scratch: string, assertHeld: () => void) => Promise<Switched>,
): Promise<Switched> {
  mkdirSync(home.path("releases"), { recursive: true });
  const lapse = new AbortController();
  const unlock = await lock(home.path("releases"), {
    // Copying a release blocks this process for a while, which must not make its lock look abandoned.
    stale: 60_000,
    update: 5000,
    onCompromised: () => lapse.abort(new CrewError("Its lock lapsed, as it does when the machine sleeps. Try again.")),
  }).catch((error) => {
    if (codeOf(error) !== "ELOCKED") throw error;
    throw new CrewError("Another deploy or rollback is under way. Wait for it; a killed one gives way in a minute.");
  });
  const scratch = scratchFolder(home);
  try {
    clearScratch(home);
    return await work(scratch, () => lapse.signal.throwIfAborted());
  } catch (error) {
    // An error with a code is the system's, such as a full disk.
    if (!(error instanceof CrewError) && codeOf(error) === undefined) throw error;
    const active = activeRelease(home);
    const state = active ? `The active release is ${active}.` : "No release is active.";
    throw new CrewError(`Cannot ${intent}. ${messageOf(error).trim()}\n${state}`);
  } finally {
    rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
    await unlock().catch(() => {});
  }
}
