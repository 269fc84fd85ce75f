import { earlierAttempts } from "../task/history.js";
import type { StepContext, StepKind } from "./context.js";
import { firstWriter, reviveBranch } from "./lost-work.js";
import type { Outcome } from "./outcome.js";
import { judgementKey, passingReceipt } from "./receipts.js";
import { inheritCandidate, undoInterruptedReader } from "./worktree.js";

export async function performStep(context: StepContext, kind: StepKind): Promise<Outcome> {
  const outcome =
    (await kind.recover?.(context)) ??
    (await reviveWork(context)) ??
    (await undoInterruptedReader(context)) ??
    (await missingReceipt(context)) ??
    (await kind.perform(context));
  return outcome.kind === "waiting" ? withWaitBackoff(context, outcome) : outcome;
}

/** No cap counts a wait. If a tick keeps finding one over while the step does not, the two must not spin. */
function withWaitBackoff(context: StepContext, wait: Extract<Outcome, { kind: "waiting" }>): Outcome {
  const repeats = earlierAttempts(context).filter(({ data }) => data.wait_reason === wait.reason).length;
  if (wait.until || !wait.for || repeats < 3) return wait;
  return { ...wait, until: new Date(Date.now() + Math.min(1000 * 2 ** (repeats - 3), 900_000)) };
}

/** A task that was cancelled, swept and brought back goes on from its work, and not from an empty branch. */
async function reviveWork({ history, workflow, inPlace, repository, record }: StepContext): Promise<undefined> {
  const revived = !inPlace && (await reviveBranch(repository, firstWriter(history, workflow)));
  if (revived) record.remark(revived);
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
