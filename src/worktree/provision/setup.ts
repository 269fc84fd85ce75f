import { existsSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { differences } from "../../git/objects.js";
import { crashPoint } from "../../system/crash-point.js";
import { findExecutable } from "../../system/files.js";
import type { Unready } from "../contract.js";
import type { Site } from "../site.js";
import { stage, statusOnCopy, withScratchIndex } from "../snapshot.js";
import { dirtOf } from "../submodules.js";
import { copyFiles, reportSecrets } from "./copy-files.js";

/** Copies files and runs `setup`, noting what they leave behind. Returns null once the site is ready. */
export async function provision(site: Site, untouched: boolean): Promise<Unready | null> {
  const { project, host } = site.repo;
  await recordSetup(site);
  await copyFiles(site);
  reportSecrets(site);
  crashPoint("prepare:copied");
  const hook = findExecutable(join(hooksFolder(site), "post-checkout"));
  if (project.setup.length > 0 || hook) {
    site.update({ beforeSetup: untouched ? [] : await changedNow(site) });
    if (hook) await runCheckoutHook(site);
    const failure = await runSetup(site);
    crashPoint("prepare:set-up");
    await recordSetup(site);
    host.signal?.throwIfAborted();
    if (failure) return failure;
  }
  const hooksPath = site.repo.config.get("core.hookspath");
  if (hooksPath && !isAbsolute(hooksPath) && !hooksPath.startsWith("~") && !existsSync(hooksFolder(site))) {
    host.warn(
      `core.hooksPath is ${hooksPath}, which a new worktree lacks, so the repository's hooks will not run. ` +
        "Add the command that installs them to the project's setup.",
    );
  }
  site.update({ stage: "ready", provisionedAt: Date.now() });
  return null;
}

export async function provisionAgain(site: Site): Promise<void> {
  const { provisionedAt } = site.entry;
  const failure = await provision(site, false);
  if (failure) site.repo.host.warn(failure.reason);
  // What has changed since the first time may be an agent's doing, and must still count as a stray.
  else site.update({ provisionedAt });
}

/** Its failure stops nothing: a worktree that could not be removed for it would stay for ever. */
export async function tearDown(site: Site): Promise<void> {
  const { project, host } = site.repo;
  if (!site.present) return;
  for (const command of project.teardown) {
    const result = await host.run(command, existsSync(site.cwd) ? site.cwd : site.path, "teardown");
    host.signal?.throwIfAborted();
    if (!result.ok) host.warn(`Teardown failed: ${result.summary}.`);
  }
}

export function hooksFolder(site: Site): string {
  return resolve(site.path, site.repo.config.get("core.hookspath") ?? join(site.repo.commonDir, "hooks"));
}

async function runSetup(site: Site): Promise<Unready | null> {
  for (const command of site.repo.project.setup) {
    const { ok, summary, output } = await site.repo.host.run(command, site.cwd, "setup");
    if (!ok)
      return { kind: "failed", reason: `Set-up failed: ${summary}. Mend it, or change the project's setup.`, output };
  }
  return null;
}

/** `git worktree add` would have run it, had it made the checkout. */
async function runCheckoutHook(site: Site): Promise<void> {
  const { tip } = site.entry;
  const result = await site.gitWithHooks.run(["hook", "run", "post-checkout", "--", "0".repeat(tip.length), tip, "1"]);
  if (result.code !== 0) site.repo.host.warn(`The post-checkout hook ${site.git.explain(result)}`);
}

async function changedNow(site: Site): Promise<string[]> {
  const status = await withScratchIndex(site, (git, file) => statusOnCopy(site, git, file, true));
  return status.entries.map(({ path }) => path);
}

/** Records as provisioned whatever has changed since set-up began, also if that set-up was cut short. */
export async function recordSetup(site: Site): Promise<void> {
  const { entry } = site;
  const { beforeSetup, created } = entry;
  if (beforeSetup === null) return;
  const [altered, soiled] = [{ ...entry.altered }, { ...entry.soiled }];
  const before = new Set(beforeSetup);
  await withScratchIndex(site, async (git, file) => {
    const status = await statusOnCopy(site, git, file, true, "ignored");
    const entries = status.entries.filter(({ path }) => !before.has(path));
    const tracked = new Set(entries.filter(({ kind }) => kind === "changed").map(({ path }) => path));
    // Files are listed one by one, so that what the task later adds beside them is still the task's.
    const made = entries
      .filter(({ path }) => !tracked.has(path))
      .map(({ path }) => path.replace(/((^|\/)node_modules\/).*/s, "$1"));
    const edits = tracked.size > 0 ? await differences(git, "HEAD", await stage(site, git, [...tracked])) : [];
    for (const { path, oldId, id } of edits.filter(({ path }) => tracked.has(path))) {
      if (/^0+$/.test(oldId)) made.push(path);
      else altered[path] = id;
    }
    for (const { path } of entries.filter(({ dirtyInside }) => dirtyInside)) soiled[path] = await dirtOf(site, path);
    site.update({ beforeSetup: null, created: [...new Set([...created, ...made])], altered, soiled });
  });
}

/** Errs towards yes: set-up may have installed hooks since the settings were read. */
export function hasCommitHooks(site: Site): boolean {
  const { project, config } = site.repo;
  const hooks = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
  return (
    project.setup.length > 0 ||
    config.has("core.hookspath") ||
    hooks.some((hook) => existsSync(join(hooksFolder(site), hook)))
  );
}
