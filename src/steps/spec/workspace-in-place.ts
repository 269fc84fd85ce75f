import { rmSync } from "node:fs";
import type { Home } from "../../settings/home.js";
import { runCheck } from "../../step-kit/checks.js";
import type { StepContext } from "../../step-kit/context.js";
import { listSome } from "../../system/text.js";
import { recall, saveFacts } from "../../task/history.js";
import type { InPlaceRun } from "../../task/scope.js";
import { type InPlace, type InPlaceHost, inPlace, STATE_FOLDER } from "../../worktree/in-place.js";
import type { Candidate } from "../../worktree/workspace.js";
import { type Current, type RunCheck, type StepWorkspace, subjectOf } from "./workspace.js";

const SNAPSHOTS = "snapshots";
const SECRET_NAME = /(API|ACCESS|PRIVATE)_?KEY$|TOKEN$|SECRET|PASSWORD|PASSWD/i;

export function workspaceOf(run: InPlaceRun, home: Home, host: InPlaceHost): InPlace {
  return inPlace(run.repositories, run.artifactRoot, home.path(SNAPSHOTS), host);
}

/** Only for a run that will compare no more snapshots. They hold a copy of every file that it saw uncommitted. */
export function dropSnapshots(home: Home): void {
  rmSync(home.path(SNAPSHOTS), { recursive: true, force: true });
}

/** The user's own checkouts. Nothing is committed or undone there, so a change that should not be is only reported. */
export async function inPlaceWorkspace(context: StepContext, run: InPlaceRun): Promise<StepWorkspace> {
  const { scope, signal, settings } = context;
  const workspace = workspaceOf(run, context.home, { scope, signal, timeoutMs: settings.limits.gitTimeoutMs });
  // What the user had not committed when the run began is theirs, and no part of the change.
  const known = recall(context, "baseline");
  const baseline = known ?? (await workspace.snapshot());
  if (!known) await saveFacts(context, { baseline });
  context.addSecrets(Object.entries(run.env).flatMap(([name, value]) => (SECRET_NAME.test(name) ? [value] : [])));

  const current = async (): Promise<Current> => ({ kind: "current", subject: subjectOf(await workspace.snapshot()) });
  const check: RunCheck = (command, cwd) => runCheck(context, command, { cwd, env: run.env, once: true });
  async function watch<T>(work: () => Promise<T>) {
    const before = await workspace.snapshot();
    const value = await work();
    return { value, subject: subjectOf(before), changed: await changedSince(workspace, before) };
  }
  return {
    kind: "workspace",
    files: workspace,
    scope: run,
    rules: [
      "You are in the owner's own checkouts, not in copies. Change nothing outside the repositories listed above.",
      "Uncommitted edits that you did not make are the owner's. Keep them.",
      "Leave your edits in the files. Run no git command that changes anything: no add, commit, stash, checkout, " +
        "restore, reset, clean, branch or push.",
      `Leave ${STATE_FOLDER}/ alone.`,
    ],
    current,
    keep: current,
    async reading(work) {
      const { value, changed } = await watch(work);
      if (changed.length === 0) return value;
      const cause = `${context.step.name} may only read, and ${listSome(changed, 10)} changed while it ran.`;
      return { kind: "parked", reason: `${cause} Nothing was undone: look at those files, then resume.` };
    },
    async checking(work) {
      // A first run may leave a file, such as a lock file. The second then judges the files with it among them.
      const first = await watch(() => work(check));
      const { value, subject, changed } = first.changed.length === 0 ? first : await watch(() => work(check));
      if (changed.length === 0) return { kind: "current", subject, value };
      const cause = `${listSome(changed, 10)} changed on each run of the checks, so they vouch for no one set of files.`;
      return { kind: "parked", reason: `${cause} Have git ignore what they write, then resume.` };
    },
    changes: async () => workspace.changes(baseline, await workspace.snapshot()),
  };
}

async function changedSince(workspace: InPlace, before: Candidate): Promise<string[]> {
  const after = await workspace.snapshot();
  if (subjectOf(after) === subjectOf(before)) return [];
  const changes = await workspace.changes(before, after);
  return changes.flatMap(({ id, change }) => change.paths.map((path) => (changes.length > 1 ? `${id}:${path}` : path)));
}
