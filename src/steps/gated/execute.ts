import { factOf } from "../../api/facts.js";
import type { Plan } from "../../api/plan.js";
import { planMarkdown } from "../../api/plan-views.js";
import type { Agent, Outcome, StepContext, StepKind } from "../../step-kit/context.js";
import { quote } from "../../step-kit/prompt.js";
import { readMarker, withoutVerdict } from "../../step-kit/report.js";
import { saveFacts } from "../../task/history.js";
import { build } from "../build.js";
import { openAtTarget, requireFresh } from "./findings.js";
import { approvalCurrent, type Planned, requireScope, reshape, returnToStep, showStage, unmet } from "./guards.js";
import { editedPlanText } from "./plan-file.js";

/** The ordinary build, behind the approval: it is asked for before the first write, and again on every resume. */
export const execute: StepKind = {
  async perform(given) {
    const approved = approvalCurrent(given);
    if (approved.kind === "unmet") return returnToStep(given, approved);
    const { plan } = approved;
    if (editedPlanText(given.evidenceDir, plan) !== undefined) {
      return returnToStep(given, unmet("gate", "approval_current", "The plan's file has been edited."));
    }
    const context = { ...withPlan(given, plan), agent: watchingScope(given, plan) };
    await showStage(context, "executing");
    const unready = await beforeFirstWrite(context, approved);
    if (unready) return unready;

    await saveFacts(context, { building: plan.digest });
    const outcome = await build.perform(context);
    if (outcome.kind !== "completed" || outcome.next) return outcome;
    const change = await context.repository.inspect(context.task.id);
    return requireScope(context, plan, change?.paths ?? []) ?? outcome;
  },
};

/**
 * Makes the plan part of the task's wording, so that a conversation or a review that was had under another plan
 * is not reused. The shaping steps' reports are left out: the plan holds all of them that was approved.
 */
export function withPlan(context: StepContext, plan: Plan): StepContext {
  const { task, workflow } = context;
  const approved = `## The approved plan\n\n${quote(planMarkdown(plan), Infinity)}`;
  const steps = workflow.steps.map((step) => (step.access === "write" ? step : { ...step, role: null }));
  const brief = [task.brief, approved].filter(Boolean).join("\n\n");
  return { ...context, task: { ...task, brief }, workflow: { ...workflow, steps } };
}

/** The target may have moved while the plan waited. From the first write on, a changed source is the work itself. */
async function beforeFirstWrite(context: StepContext, { plan, findings }: Planned): Promise<Outcome | undefined> {
  if (context.history.some((session) => factOf(session, "building") === plan.digest)) return undefined;
  const candidate = await openAtTarget(context);
  return candidate.kind === "opened" ? requireFresh(context, findings, candidate.worktree.path) : candidate;
}

/** Ends the build at the first report of a material change, whatever its verdict, so that no further turn writes. */
function watchingScope(context: StepContext, plan: Plan): Agent {
  const { agent } = context;
  return {
    provider: agent.provider,
    capabilities: () => agent.capabilities(),
    async call(call) {
      const reply = await agent.call(call);
      const change = reply.kind === "replied" ? readMarker(reply.report, "SCOPE_CHANGE") : undefined;
      if (reply.kind !== "replied" || !change || /^(none|no|n\/a)\W*$/i.test(change)) return reply;
      return reshape(context, plan, `The builder stopped for a change of scope.\n\n${withoutVerdict(reply.report)}`);
    },
  };
}
