import { factOf } from "../api/facts.js";
import { backoff } from "../system/clock.js";
import { earlierAttempts } from "../task/history.js";
import { owesAdvice, reworkForAdvice } from "../workflow/advice.js";
import type { Outcome, StepContext, StepKind } from "./context.js";
import { stopForProblems } from "./problems.js";
import { judgementKey, passingReceipt } from "./receipts.js";
import { restoreAfterCrash } from "./restore.js";
import { firstWriter, inheritCandidate, reviveBranch } from "./worktree.js";

/** Performs a step, after putting right whatever a crash, a cleanup or a person has left since the last one. */
export async function performStep(context: StepContext, kind: StepKind): Promise<Outcome> {
  const outcome =
    (await kind.recover?.(context)) ??
    (await stopForProblems(context)) ??
    (await reviveWork(context)) ??
    (await restoreAfterCrash(context)) ??
    unheardAdvice(context) ??
    (await missingReceipt(context)) ??
    (await kind.perform(context));
  return outcome.kind === "waiting" ? withWaitBackoff(context, outcome) : outcome;
}

/**
 * Waits count toward no cap. If a tick keeps judging a wait to be over while the step keeps finding that it is not,
 * the two would loop without pause. So from the third repeat on, the same wait also gets a growing delay.
 */
function withWaitBackoff(context: StepContext, wait: Extract<Outcome, { kind: "waiting" }>): Outcome {
  const repeats = earlierAttempts(context).filter((session) => factOf(session, "wait_reason") === wait.reason).length;
  if (wait.until || !wait.for || repeats < 3) return wait;
  return { ...wait, until: new Date(Date.now() + backoff(repeats - 3, 1000, 900_000)) };
}

/** A task that was cancelled, swept and brought back goes on from its work, and not from an empty branch. */
async function reviveWork({ history, workflow, inPlace, repository, record }: StepContext): Promise<undefined> {
  const revived = !inPlace && (await reviveBranch(repository, firstWriter(history, workflow)));
  if (revived) record.remark(revived);
}

/** Work that is past its last agent goes back to the rework step, rather than land with advice that nobody has read. */
function unheardAdvice(context: StepContext): Outcome | undefined {
  const reason = "No agent has had the latest advice.";
  // It goes back once, so that a person who then sends the task on is obeyed.
  const sentBack = context.history.at(-1)?.skipped && context.history.at(-1)?.notes?.endsWith(reason);
  const rework = owesAdvice(context) && !sentBack ? reworkForAdvice(context.workflow, context.step) : undefined;
  return rework && { kind: "skipped", reason, next: rework.name };
}

/** However the task got here, it goes back to the first step whose required receipt is not for this very candidate. */
async function missingReceipt(context: StepContext): Promise<Outcome | undefined> {
  const { step, workflow } = context;
  if (step.requires.length === 0) return undefined;
  const candidate = await inheritCandidate(context);
  if (candidate.kind !== "opened") return candidate;
  const position = workflow.steps.findIndex(({ name }) => name === step.name);
  const owing = workflow.steps
    .slice(0, position)
    .filter(({ gives }) => gives !== null && step.requires.includes(gives))
    .find((giver) => !passingReceipt(context, judgementKey(context, giver, candidate.tree)));
  return (
    owing && { kind: "skipped", reason: `The work as it now stands has not passed ${owing.name}.`, next: owing.name }
  );
}
