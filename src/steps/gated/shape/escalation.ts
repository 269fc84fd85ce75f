import type { Escalation, Findings } from "../../../api/gated-facts.js";
import type { StepContext } from "../../../step-kit/context.js";
import type { Outcome } from "../../../step-kit/outcome.js";
import { bullets } from "../../../step-kit/prompt.js";
import { digest } from "../../../system/digest.js";
import { keepFacts } from "../../../task/history.js";
import { stepOfKind } from "../../../workflow/definition.js";
import { ask } from "../requests.js";
import { showStage } from "../route.js";
import { type GatedState, OPTION_LETTERS } from "../state.js";
import { withDependants, withStatus } from "./graph.js";
import { masked, type RaisedEscalation } from "./replies.js";

export function raise(context: StepContext, from: Escalation["from"], raised: RaisedEscalation): Escalation {
  const escalation = masked(context, { ...raised, id: context.sessionId, from });
  keepFacts(context, { escalation });
  context.record.event("design.question_recorded", raised.question);
  return escalation;
}

/** Hands a product decision to Intake. The targets that depend on it stay open until it is made. */
export function escalate(
  context: StepContext,
  from: "discovery" | "planning",
  raised: RaisedEscalation,
  findings: Findings,
): Outcome {
  raise(context, from, raised);
  const affected = withDependants(findings.targets, raised.affected);
  keepFacts(context, { findings: withStatus(findings, affected, "escalated") });
  const notes = `A product decision is needed: ${raised.question}`;
  return { kind: "completed", notes, next: stepOfKind(context.workflow, "intake").name };
}

export async function putToPerson(context: StepContext, escalation: Escalation): Promise<Outcome> {
  const { from, question, evidence, impact, options, recommended, basis } = escalation;
  await showStage(context, from === "intake" ? "intaking" : "awaiting_intake_decision");
  const message = [
    question,
    `Evidence:\n${bullets(evidence)}`,
    `Impact: ${impact}`,
    options.map((option, index) => `${OPTION_LETTERS[index]}) ${option}`).join("\n"),
    `Recommended: ${OPTION_LETTERS[recommended - 1]}. ${basis}`,
    "Answer with a letter, or in your own words.",
  ].join("\n\n");
  const decisions = [...OPTION_LETTERS.slice(0, options.length), "answer"];
  return ask(context, "decision", { message, options: decisions, digest: digest(escalation) });
}

/** Records that the decision is made, and opens again the targets that waited for it. */
export function closeEscalation({ record }: StepContext, { findings }: GatedState, decided: string): void {
  keepFacts({ record }, { escalation: null });
  record.event("design.answer_recorded", decided);
  const waiting = findings?.targets.filter(({ status }) => status === "escalated").map(({ id }) => id) ?? [];
  if (findings && waiting.length > 0)
    keepFacts({ record }, { findings: withStatus(findings, new Set(waiting), "open") });
}
