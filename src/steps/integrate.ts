import { findLanding, landCandidate } from "../landing/pipeline.js";
import type { Outcome, StepContext, StepKind } from "../step-kit/context.js";
import { inheritCandidate } from "../step-kit/worktree.js";
import { crashPoint } from "../system/crash-point.js";
import { shortId } from "../system/text.js";
import { withBegunDelivery } from "../task/delivery.js";
import { earlierAttempts, type Landed, landingsOf, saveFacts } from "../task/history.js";
import { gatedLandingGuard } from "./gated/authorize.js";

/** Lands the candidate. A conflict or a red merge is no rejection: it completes, and names the rework step. */
export const integrate: StepKind = {
  async recover(given) {
    const context = asBegun(given);
    const [recorded] = landingsOf(earlierAttempts(context));
    if (recorded) return finishLanding(context, recorded);
    const found = await findLanding(context);
    return found?.kind === "arrived" ? finishLanding(context, found) : found;
  },

  async perform(given) {
    const context = asBegun(given);
    const candidate = await inheritCandidate(context);
    if (candidate.kind !== "opened") return candidate;
    const result = gatedLandingGuard(context, candidate.tree) ?? (await landCandidate(context, candidate));
    return result.kind === "arrived" ? finishLanding(context, result) : result;
  },
};

/** A task whose work is already out for review keeps that delivery, whatever the project now says. */
function asBegun(context: StepContext): StepContext {
  return { ...context, project: withBegunDelivery(context.project, context.history) };
}

async function finishLanding(context: StepContext, { commit, changed, earlier }: Landed): Promise<Outcome> {
  const { record, repository, project, task } = context;
  await saveFacts(context, { landed: { commit, changed, earlier } });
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
