import { z } from "zod";
import { listSome } from "../system/text.js";
import { earlierAttempts, recall } from "../task/history.js";
import type { DirtyCheckout, TaskWorktree, Unready } from "../worktree/contract.js";
import type { AgentCall, StepContext } from "./context.js";
import { backIfWorkIsLost } from "./lost-work.js";
import type { Outcome } from "./outcome.js";
import { isSettled, noteSettled } from "./settled.js";

/** The event that `crew takeover` logs. What changes in the worktree after it is a person's work. */
export const TAKEOVER_EVENT = "takeover";

export type Opened = { kind: "opened"; worktree: TaskWorktree; fresh: boolean };

export function describeDirt({ checkout, paths }: DirtyCheckout): string {
  return `${checkout} has uncommitted changes (${listSome(paths)}).`;
}

/** Waits for a remote, a little longer each time: from half a minute to a quarter of an hour. */
export function waitForRemote(context: StepContext, reason: string): Outcome {
  const waits = earlierAttempts(context).filter(({ status }) => status === "paused").length;
  return { kind: "waiting", reason, until: new Date(Date.now() + Math.min(30_000 * 2 ** waits, 900_000)) };
}

export function unreadyOutcome(context: StepContext, unready: Unready): Outcome {
  if (unready.kind === "unreachable") return waitForRemote(context, unready.reason);
  return { kind: "failed", reason: unready.reason, notes: unready.output };
}

/** The task's worktree as it stands, with whatever an earlier attempt left in it. */
export async function openWorktree(context: StepContext): Promise<Opened | Outcome> {
  const prepared = await context.repository.prepare(context.task.id);
  if (prepared.kind === "dirty") {
    return { kind: "waiting", reason: describeDirt(prepared), for: { kind: "clean_checkout" } };
  }
  if (prepared.kind !== "ready") return unreadyOutcome(context, prepared);
  return { kind: "opened", worktree: prepared.worktree, fresh: prepared.fresh };
}

export type Committed = Opened & { commit: string; tree: string };

/** The worktree with all that is in it committed, a person's edits included, so that its tree is the candidate. */
export function openCandidate(context: StepContext): Promise<Committed | Outcome> {
  return candidateOf(context, () => false);
}

/** The same for a step that has done nothing yet. It need not look at files that the step before has just looked at. */
export function inheritCandidate(context: StepContext): Promise<Committed | Outcome> {
  return candidateOf(context, (commit) => isSettled(context, commit));
}

async function candidateOf(context: StepContext, isKnown: (commit: string) => boolean): Promise<Committed | Outcome> {
  const opened = await openWorktree(context);
  if (opened.kind !== "opened") return opened;
  const { worktree } = opened;
  const head = await worktree.head();
  if (opened.fresh || isKnown(head.commit) || head.tree === (await worktree.tree())) {
    return (await backIfWorkIsLost(context, head)) ?? { ...opened, commit: head.commit, tree: head.tree };
  }

  const accepted = await worktree.accept(context.task.title);
  if (accepted.kind !== "committed") {
    return { kind: "parked", reason: `The edits in ${worktree.path} cannot be committed: ${accepted.problem}` };
  }
  context.record.remark("Committed the edits that were found in the worktree.");
  return { ...opened, commit: accepted.commit, tree: accepted.tree };
}

/** The part of an agent call that puts it in the worktree. */
export function inWorktree(worktree: TaskWorktree, ownTools: "read" | "all"): Omit<AgentCall, "prompt"> {
  return { cwd: worktree.cwd, roots: [worktree.path], ownTools };
}

/** Runs a step that may only read. Whatever the provider allowed, a change is rescued and undone, and fails it. */
export async function readOnly(
  context: StepContext,
  { worktree, commit }: Committed,
  work: () => Promise<Outcome>,
): Promise<Outcome> {
  await context.record.save({ reading_at: commit });
  const outcome = await work();
  context.signal.throwIfAborted();
  const rescue = await worktree.restore(commit, `${context.step.name} may only read`);
  context.record.keep({ reading_at: null });
  if (rescue === null) return outcome;
  const reason = `${context.step.name} may only read, and changed the worktree. The change was undone, and is in ${rescue}.`;
  return { kind: "failed", reason, notes: "notes" in outcome ? outcome.notes : undefined };
}

/** `readOnly`, as the last thing that a step does in the worktree. */
export async function readLast(context: StepContext, candidate: Committed, work: () => Promise<Outcome>) {
  const outcome = await readOnly(context, candidate, work);
  noteSettled(context, candidate.commit);
  return outcome;
}

/** A reader that was killed never reached its own check, and what it wrote must not pass for the builder's work. */
export async function undoInterruptedReader(context: StepContext): Promise<Outcome | undefined> {
  const { history, events, record, repository, task } = context;
  const reader = history.findLast(({ data }) => "reading_at" in data);
  const commit = recall(history, "reading_at", z.string().nullable());
  if (!reader || !commit) return undefined;
  const takenOver = events.some(({ type, created_at }) => type === TAKEOVER_EVENT && created_at > reader.started_at);
  const isRegistered = !takenOver && (await repository.list()).some(({ taskId }) => taskId === task.id);
  // A repository that was cloned anew has no commit to go back to.
  if (isRegistered && (await repository.has(commit))) {
    const opened = await openWorktree(context);
    if (opened.kind !== "opened") return opened;
    const rescue = await opened.worktree.restore(commit, `left when ${reader.step} was interrupted`);
    if (rescue)
      record.remark(`${reader.step} was interrupted after changing the worktree. The change is in ${rescue}.`);
  }
  await record.save({ reading_at: null });
  return undefined;
}
