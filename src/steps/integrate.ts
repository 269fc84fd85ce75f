import { eventsNamed, isLandingEvent } from "../api/events.js";
import { findLanding, landCandidate } from "../landing/pipeline.js";
import { describeLanding, findUnknownLanding } from "../landing/unrecorded.js";
import type { Outcome, StepContext, StepKind } from "../step-kit/context.js";
import { inheritCandidate } from "../step-kit/worktree.js";
import { crashPoint } from "../system/crash-point.js";
import { shortId } from "../system/text.js";
import { deliversBranch, withBegunDelivery } from "../task/delivery.js";
import { earlierAttempts, type Landed, landingsOf, saveFacts } from "../task/history.js";
import { gatedLandingGuard } from "./gated/authorize.js";

/** Lands the candidate. A conflict or a red merge is no rejection: it completes, and names the rework step. */
export const integrate: StepKind = {
  async recover(given) {
    const context = asBegun(given);
    const attempts = earlierAttempts(context);
    const since = attempts.at(-1)?.started_at ?? "";
    const wasTakenOver = eventsNamed(context.events, "takeover").some(({ created_at }) => created_at > since);
    const finish = wasTakenOver ? finishUnlessWorkIsLeft : finishLanding;
    const [recorded] = landingsOf(attempts);
    if (recorded) return finish(context, recorded);
    const found = await findLanding(context);
    if (found && found.kind !== "arrived") return found;
    if (found) return (deliversBranch(context.project) ? finishUnlessWorkIsLeft : finish)(context, found);
    const unknown = await findUnknownLanding(context, { fetch: true });
    if (unknown) context.record.remark("The target has a landing of this task that the board did not know.");
    return unknown && finishUnlessWorkIsLeft(context, unknown);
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

/** For a landing that may be of other work than the worktree now holds. A person decides what becomes of the rest. */
async function finishUnlessWorkIsLeft(context: StepContext, landed: Landed): Promise<Outcome> {
  const { repository, task, workflow } = context;
  if (!landed.changed || !(await repository.holdsWork(task.id))) return finishLanding(context, landed);
  await saveLanding(context, landed);
  const notes = await announce(context, landed.commit);
  const retry = `crew retry ${shortId(task.id)}`;
  const ways = `To go on with that: ${retry} --at ${workflow.reworkTarget}. To set it aside in a rescue: ${retry}`;
  return { kind: "parked", reason: `${notes} The task also holds work that has not landed. ${ways}` };
}

function saveLanding(context: StepContext, { commit, changed, earlier }: Landed): Promise<void> {
  return saveFacts(context, { landed: { commit, changed, earlier } });
}

/** Returns what it says. A landing that was recorded after its session had ended has its event already. */
async function announce({ record, repository, project, events }: StepContext, commit: string): Promise<string> {
  const unverified = project.checks.length === 0 ? " It is unverified: the project has no checks." : "";
  const notes = `${describeLanding(commit, await repository.target())}${unverified}`;
  if (!events.some((event) => isLandingEvent(event, commit))) record.event("landed", notes);
  return notes;
}

async function finishLanding(context: StepContext, landed: Landed): Promise<Outcome> {
  const { record, repository, task } = context;
  await saveLanding(context, landed);
  crashPoint("integrate:recorded");
  const cleanup = await repository.cleanup(task.id);
  if (cleanup.kind === "kept") record.remark(`The worktree was kept: ${cleanup.reason}`);
  if (cleanup.kind === "removed" && cleanup.rescue) record.remark(`What had not landed is in ${cleanup.rescue}.`);
  if (!landed.changed) return { kind: "completed", notes: "The branch changes nothing, so the target has not moved." };
  return { kind: "completed", notes: await announce(context, landed.commit) };
}
