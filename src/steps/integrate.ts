import { z } from "zod";
import { currentApproval } from "../landing/gates/approval.js";
import { findEarlierLanding, land } from "../landing/pipeline.js";
import { findDelivered } from "../landing/pull-request/arrival.js";
import { deliver } from "../landing/pull-request/deliver.js";
import { describeRed } from "../step-kit/checks.js";
import { describeConflict } from "../step-kit/conflicts.js";
import type { StepContext, StepKind } from "../step-kit/context.js";
import type { Outcome } from "../step-kit/outcome.js";
import { inheritCandidate } from "../step-kit/worktree.js";
import { crashPoint } from "../system/crash-point.js";
import { shortId } from "../system/text.js";
import { deliversBranch, withBegunDelivery } from "../task/delivery.js";
import { earlierAttempts, type Landed, landingsOf, recall, sinceLanding } from "../task/history.js";
import { gatedLandingGuard } from "./gated/authorize.js";

/** Lands the candidate. A conflict or a red merge is no rejection: it completes, and names the rework step. */
export const integrate: StepKind = {
  async recover(given) {
    const context = asBegun(given);
    const [recorded] = landingsOf(earlierAttempts(context));
    if (recorded) return conclude(context, recorded);
    const found =
      (await findEarlierLanding(context)) ??
      (deliversBranch(context.project) ? await findDelivered(context) : undefined);
    return found?.kind === "arrived" ? conclude(context, found) : found;
  },

  async perform(given) {
    const context = asBegun(given);
    const candidate = await inheritCandidate(context);
    if (candidate.kind !== "opened") return candidate;
    const { worktree, tree } = candidate;
    const refusal = gatedLandingGuard(context, tree);
    if (refusal) return refusal;
    if (deliversBranch(context.project)) {
      const delivered = await deliver(context, candidate);
      return delivered.kind === "arrived" ? conclude(context, delivered) : delivered;
    }
    const message = recall(sinceLanding(context.history), "commit_message", z.string()) ?? context.task.title;
    const result = await land(context, worktree, message, ({ paths }) => currentApproval(context, tree, paths));
    const next = context.workflow.reworkTarget ?? undefined;
    switch (result.kind) {
      case "arrived":
        return conclude(context, result);
      case "conflict": {
        context.record.keep({ conflict: { commit: result.commit, paths: result.paths } });
        const notes = describeConflict("Not landed: the target branch has moved, and Crew merged it in.", result.paths);
        return { kind: "completed", notes, next };
      }
      case "red": {
        const { commit, conflicts } = await worktree.mergeTarget();
        if (conflicts.length > 0) context.record.keep({ conflict: { commit, paths: conflicts } });
        const cause = "Not landed: merged with the target branch, the work fails a check. The merge is on its branch.";
        return { kind: "completed", notes: `${cause}\n\n${describeRed(result.red)}`, next };
      }
      default:
        return result;
    }
  },
};

function asBegun(context: StepContext): StepContext {
  return { ...context, project: withBegunDelivery(context.project, context.history) };
}

async function conclude(context: StepContext, { commit, changed, earlier }: Landed): Promise<Outcome> {
  const { record, repository, project, task } = context;
  await record.save({ landed: { commit, changed, earlier } });
  crashPoint("integrate:recorded");
  const cleanup = await repository.cleanup(task.id);
  if (cleanup.kind === "kept") record.remark(`The worktree was kept: ${cleanup.reason}`);
  if (cleanup.kind === "removed" && cleanup.rescue) record.remark(`What had not landed is in ${cleanup.rescue}.`);
  if (!changed) return { kind: "completed", notes: "The branch changes nothing, so the target has not moved." };

  const { branch, remote } = await repository.target();
  const unverified = project.checks.length === 0 ? " It is unverified: the project has no checks." : "";
  const notes = `Landed ${shortId(commit)} on ${remote ? `${remote}/${branch}` : branch}.${unverified}`;
  record.event("landed", notes);
  return { kind: "completed", notes };
}
