import { eventsNamed } from "../../api/events.js";
import { hasFact, latestFact } from "../../api/facts.js";
import type { Outcome, StepContext } from "../../step-kit/context.js";
import { openCandidate } from "../../step-kit/worktree.js";
import { keepFacts, landingsOf, sessionsAfter } from "../../task/history.js";
import { findStep } from "../../workflow/definition.js";

/** The version of the product that a task's QA tries. */
export interface ProductVersion {
  kind: "version";
  commit: string;
  /** The tree or commit that its receipts name. */
  hash: string;
  /** The product without the change, where that is known. */
  base: string | undefined;
  /** Whether this task's work is all that lies between `base` and `commit`. */
  alone: boolean;
  /** When the work last changed, in milliseconds. A verdict from before then is about something else. */
  changedAt: number;
}

/** Whether this step comes after the work is written and before it lands. */
export function triesCandidate({ workflow, step }: StepContext): boolean {
  const position = workflow.steps.findIndex(({ name }) => name === step.name);
  const before = workflow.steps.slice(0, position);
  const lastWrite = before.findLastIndex(({ access }) => access === "write");
  return lastWrite > before.findLastIndex(({ does }) => does === "lands");
}

export function findProductVersion(context: StepContext): Promise<ProductVersion | Outcome> {
  return triesCandidate(context) ? candidate(context) : landed(context);
}

async function candidate(context: StepContext): Promise<ProductVersion | Outcome> {
  const opened = await openCandidate(context);
  if (opened.kind !== "opened") return opened;
  const { commit, tree, worktree } = opened;
  const sinceWriting = sessionsAfter(context.history, ({ step }) => writes(context, step));
  const tried = latestFact(sinceWriting, "tried");
  // A tree that differs although no step has written since was edited by hand, at a time that nobody recorded.
  // It is compared with the task's own times, which may be ahead of the clock.
  const now = Math.max(Date.now(), Date.parse(context.task.updated_at));
  const editedAt = !tried ? 0 : tried.tree === tree ? tried.changed_at : now;
  const changedAt = Math.max(editedAt, lastWritten(context));
  keepFacts(context, { tried: { tree, changed_at: changedAt } });
  return { kind: "version", commit, hash: tree, base: (await worktree.head()).base, alone: true, changedAt };
}

async function landed(context: StepContext): Promise<ProductVersion> {
  const { history, repository, task } = context;
  const landings = landingsOf(history);
  const first = landings.find(({ changed }) => changed);
  const base = first ? (await repository.show(first.commit)).base : landings[0]?.commit;
  const landing = history.findLast((session) => hasFact(session, "landed"));
  // Whoever queues a parked task again may have mended the product meanwhile, in a later commit.
  const retried = landing && Date.parse(task.retry_reset_at ?? "") > Date.parse(landing.started_at);
  const own = landing && !retried ? landingsOf([landing])[0]?.commit : undefined;
  const commit = own ?? (await repository.target({ fetch: true })).commit;
  const alone = commit === (first?.commit ?? base);
  return { kind: "version", commit, hash: commit, base, alone, changedAt: lastWritten(context) };
}

function writes({ workflow }: StepContext, step: string): boolean {
  return findStep(workflow, step)?.access === "write";
}

function lastWritten(context: StepContext): number {
  const sessions = context.history.filter(({ step }) => writes(context, step));
  const takeovers = eventsNamed(context.events, "takeover");
  const times = [...sessions.map((s) => s.ended_at ?? s.started_at), ...takeovers.map(({ created_at }) => created_at)];
  return Math.max(0, ...times.map(Date.parse));
}
