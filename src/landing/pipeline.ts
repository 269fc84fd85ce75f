import { z } from "zod";
import { WAITS_TURN } from "../api/session.js";
import { isChecked, type RedCheck, runChecks, waitIfTargetIsRed } from "../step-kit/checks.js";
import type { Conflict } from "../step-kit/conflicts.js";
import type { StepContext } from "../step-kit/context.js";
import type { Outcome } from "../step-kit/outcome.js";
import { unreadyOutcome, waitForRemote } from "../step-kit/worktree.js";
import { listSome, shortId } from "../system/text.js";
import { earlierAttempts, type Landed } from "../task/history.js";
import { keepsTurn } from "../workflow/waits.js";
import type { Merged, TaskWorktree } from "../worktree/contract.js";

export type Arrival = { kind: "arrived" } & Landed;
type RedMerge = { kind: "red"; red: RedCheck };
export type LandingResult = Arrival | ({ kind: "conflict" } & Conflict) | RedMerge | Outcome;

/** Whether one of this step's earlier attempts moved the target before it died. */
export async function findEarlierLanding(context: StepContext): Promise<Arrival | Outcome | undefined> {
  const intents = earlierAttempts(context).flatMap(({ data }) => z.array(z.string()).catch([]).parse(data.intents));
  if (intents.length === 0) return undefined;
  const found = await context.repository.lander.findLanded(intents);
  if (found.kind === "unreachable") return waitForRemote(context, found.reason);
  return found.commit === null ? undefined : { kind: "arrived", commit: found.commit, changed: true };
}

/** Takes the worktree's branch to the target, through the project's checks and then `approve`. */
export async function land(
  context: StepContext,
  worktree: TaskWorktree,
  message: string,
  approve: (change: { paths: readonly string[] }) => Outcome | null | Promise<Outcome | null> = () => null,
): Promise<LandingResult> {
  const intents: string[] = [];
  const justApproved = context.history.at(-1)?.answer?.decision === "approve";
  const landing = await context.repository.lander.land<RedMerge | Outcome>({
    taskId: context.task.id,
    worktree,
    message,
    verify: (merged, invalidated) => checkMerged(context, merged, invalidated),
    permit: async (merged) => approve(merged),
    needsPerson: async (paths) => !justApproved && (await approve({ paths })) !== null,
    async waitsTurn(behind) {
      await context.record.save({ [WAITS_TURN]: behind !== null });
      if (behind === null) return;
      // A heartbeat wakes no daemon, and an event does.
      const message = `Waits in the merge train, behind task ${shortId(behind)}.`;
      await context.api.call("logevent", { task_id: context.task.id, type: "waiting", message });
    },
    async recordIntent({ commit }) {
      intents.push(commit);
      await context.record.save({ intents });
    },
    async keepsTurn(task_id) {
      const { ready_tasks } = await context.api.call("getdispatchstate", { task_id });
      return ready_tasks.some((other) => other.id === task_id && keepsTurn(other));
    },
  });
  switch (landing.kind) {
    case "landed":
    case "empty":
      return { kind: "arrived", commit: landing.commit, changed: landing.kind === "landed" };
    case "conflict":
      return landing;
    case "unverified": {
      const { refusal, merged } = landing;
      return (refusal.kind === "red" && (await waitIfTargetIsRed(context, refusal.red, merged.base))) || refusal;
    }
    case "yielded": {
      const reason = `Task ${shortId(landing.to)} is resolving a conflict in ${listSome(landing.paths)}, and lands first.`;
      return { kind: "waiting", reason, for: { kind: "turn", task_id: landing.to } };
    }
    case "obstructed": {
      const reason = landing.reason ?? `Landing would overwrite ${listSome(landing.paths)} in ${landing.checkout}.`;
      return { kind: "waiting", reason, for: { kind: "obstruction", paths: landing.paths } };
    }
    case "unreachable":
      return waitForRemote(context, landing.reason);
    case "refused":
      return { kind: "parked", reason: landing.reason };
  }
}

async function checkMerged(
  given: StepContext,
  merged: Merged,
  invalidated?: AbortSignal,
): Promise<RedMerge | Outcome | null> {
  const context: StepContext = { ...given, run: (command, cwd, env) => given.run(command, cwd, env, invalidated) };
  if (isChecked(context, merged)) return null;
  const run = await context.repository.withCheckout(context.task.id, merged.commit, (cwd) =>
    runChecks(context, merged, cwd),
  );
  if (run.kind !== "done") return unreadyOutcome(context, run);
  return run.value && { kind: "red", red: run.value };
}
