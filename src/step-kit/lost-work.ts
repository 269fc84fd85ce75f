import { hasFact } from "../api/facts.js";
import type { Session } from "../api/session.js";
import { recall, sinceLanding } from "../task/history.js";
import { findStep, type Workflow } from "../workflow/definition.js";
import type { Repository } from "../worktree/contract.js";
import type { StepContext } from "./context.js";
import type { Outcome } from "./outcome.js";

type Head = { commit: string; base: string };

/** The first session since the last landing that wrote or reviewed some work, under this workflow or an earlier one. */
export function firstWriter(history: readonly Session[], workflow: Workflow | undefined): Session | undefined {
  return sinceLanding(history).find(
    (session) =>
      (session.status === "completed" || session.status === "rejected") &&
      !session.skipped &&
      (hasFact(session, "built") || (workflow && findStep(workflow, session.step)?.access === "write")),
  );
}

/** Puts back the branch of a task whose work was cleaned up. Returns what to tell of that, or null. */
export async function reviveBranch(repository: Repository, writer: Session | undefined): Promise<string | null> {
  const rescue = writer && (await repository.revive(writer.task_id, new Date(writer.started_at)));
  return rescue ? `The task's worktree had been removed. It goes on from ${rescue}.` : null;
}

/** Whether the branch is empty although work was committed on it, as after the repository was cloned anew. */
export async function isWorkLost(context: StepContext, head: Head): Promise<boolean> {
  const built = recall(context, "built");
  if (!built || built === head.commit || head.commit !== head.base) return false;
  return !(await context.repository.contains(head.commit, built));
}

/** An empty branch integrates as a success, so one that has lost its work goes back to the step that wrote it. */
export async function backIfWorkIsLost(context: StepContext, head: Head): Promise<Outcome | undefined> {
  const { step, workflow, history } = context;
  if ((step.does !== "judges" && step.does !== "lands") || !(await isWorkLost(context, head))) return undefined;
  const writers = workflow.steps.filter(({ does }) => does === "writes");
  const first = firstWriter(history, workflow)?.step;
  const writer = writers.find(({ name }) => name === first) ?? writers[0];
  const reason = "The task's commits are no longer on its branch, so the work is done again.";
  return writer && { kind: "skipped", reason, next: writer.name };
}
