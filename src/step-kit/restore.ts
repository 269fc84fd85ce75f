import { eventsNamed } from "../api/events.js";
import { hasFact } from "../api/facts.js";
import { keepFacts, recall, saveFacts } from "../task/history.js";
import type { Outcome, StepContext } from "./context.js";
import { type Committed, noteClean, openWorktree } from "./worktree.js";

// Agents that may only read, and checks, can still write in the worktree. What they write is no part of the work.

type WorktreeAt = Pick<Committed, "worktree" | "commit">;

/**
 * Runs `work`, and then puts the worktree back to `commit`. `rescue` is the ref that holds what had changed.
 * If the worker dies meanwhile, `restoreAfterCrash` does the same before the next step.
 */
async function runAndRestore<T>(
  context: StepContext,
  { worktree, commit }: WorktreeAt,
  why: string,
  work: () => Promise<T>,
) {
  await saveFacts(context, { reading_at: commit });
  const value = await work();
  context.signal.throwIfAborted();
  const rescue = await worktree.restore(commit, why);
  keepFacts(context, { reading_at: null });
  return { value, rescue };
}

/** Runs a step that may only read. Whatever the provider allowed, a change is rescued and undone, and fails it. */
export async function readOnly(
  context: StepContext,
  candidate: Committed,
  work: () => Promise<Outcome>,
): Promise<Outcome> {
  const rule = `${context.step.name} may only read`;
  const { value: outcome, rescue } = await runAndRestore(context, candidate, rule, work);
  if (rescue === null) return outcome;
  const reason = `${rule}, and changed the worktree. The change was undone, and is in ${rescue}.`;
  return { kind: "failed", reason, notes: "notes" in outcome ? outcome.notes : undefined };
}

/** `readOnly`, as the last thing that a step does in the worktree. */
export async function readLast(context: StepContext, candidate: Committed, work: () => Promise<Outcome>) {
  const outcome = await readOnly(context, candidate, work);
  noteClean(context, candidate.commit);
  return outcome;
}

/** Runs checks in the worktree. What they write is rescued and undone, and fails nothing. */
export async function checkAndRestore<T>(context: StepContext, at: WorktreeAt, work: () => Promise<T>): Promise<T> {
  const { value, rescue } = await runAndRestore(context, at, "left by the project's checks", work);
  // An agent may write next. The board must know by then that a crash is no reason to undo its edits.
  await saveFacts(context, {});
  if (rescue) context.record.remark(`The checks left changes that git does not ignore. They were moved to ${rescue}.`);
  return value;
}

/** Undoes what a reader or a check wrote before its worker was killed, so that it cannot pass for the builder's work. */
export async function restoreAfterCrash(context: StepContext): Promise<Outcome | undefined> {
  const { history, events, record, repository, task } = context;
  const reader = history.findLast((session) => hasFact(session, "reading_at"));
  const commit = recall(context, "reading_at");
  if (!reader || !commit) return undefined;
  const takenOver = eventsNamed(events, "takeover").some(({ created_at }) => created_at > reader.started_at);
  const isRegistered = !takenOver && (await repository.list()).some(({ taskId }) => taskId === task.id);
  // A repository that was cloned anew has no commit to go back to.
  if (isRegistered && (await repository.has(commit))) {
    const opened = await openWorktree(context);
    if (opened.kind !== "opened") return opened;
    const rescue = await opened.worktree.restore(commit, `left when ${reader.step} was interrupted`);
    if (rescue)
      record.remark(`${reader.step} was interrupted after changing the worktree. The change is in ${rescue}.`);
  }
  await saveFacts(context, { reading_at: null });
  return undefined;
}
