import type { Escalation, Findings, Intake } from "../../api/gated-facts.js";
import type { Outcome, StepContext, StepKind } from "../../step-kit/context.js";
import { bullets, composePrompt, section } from "../../step-kit/prompt.js";
import { digest } from "../../system/digest.js";
import { keepFacts } from "../../task/history.js";
import { stepOfKind } from "../../workflow/definition.js";
import { showStage, workflowProblem } from "./guards.js";
import { repeatedIds, withDependants, withStatus } from "./problems.js";
import { askForValid, intakeReply, type RaisedEscalation, withoutRepository } from "./replies.js";
import { ask, type GatedState, OPTION_LETTERS, readGatedState } from "./state.js";

/** How many questions Intake may ask of its own accord before it has to decide for itself. */
const MOST_QUESTIONS = 3;

/** Settles what the task is for, with no repository, and puts every product decision to a person. */
export const intake: StepKind = {
  async perform(context) {
    const problem = workflowProblem(context.workflow);
    if (problem) return { kind: "parked", reason: problem };
    const state = readGatedState(context);
    const { escalation } = state;
    const decided = escalation && state.decisions.find((decision) => decision.escalation.id === escalation.id);
    if (escalation && !decided) return putToPerson(context, escalation);
    if (decided) closeEscalation(context, state, decided.text);

    if (state.intake?.basis !== state.basis) return settle(context, state);
    if (!decided) return { kind: "skipped", reason: "The objective is settled, and the task has not changed." };
    const { from } = decided.escalation;
    const next = from === "intake" ? undefined : stepOfKind(context.workflow, from).name;
    return { kind: "completed", notes: decided.text, next };
  },
};

async function settle(context: StepContext, state: GatedState): Promise<Outcome> {
  await showStage(context, "intaking");
  const mayAsk = state.decisions.filter(({ escalation }) => escalation.from === "intake").length < MOST_QUESTIONS;
  const prompt = composePrompt(context, {
    reportsOf: [],
    sections: [
      section("What the owner has decided", bullets(state.decisions.map(({ text }) => text))),
      section("The owner has reduced the scope", bullets(state.reductions)),
      section("What you settled before the task changed", state.intake && describeEarlier(state.intake)),
    ],
    format: mayAsk ? [] : ["You have no questions left. Decide the rest yourself."],
    mayEscalate: mayAsk,
  });
  const reply = await askForValid(context, { ...withoutRepository(context), prompt }, intakeReply, (value) => [
    ...repeatedIds("target", value.targets),
    ...(value.escalation && !mayAsk ? ["you have no questions left, so escalation must be null"] : []),
  ]);
  if (reply.kind !== "replied") return reply;
  const { escalation, success, ...settled } = reply.value;
  if (escalation) return putToPerson(context, raise(context, "intake", escalation));

  // The owner's own criteria are carried over by code. Only the owner's reduction of the scope can drop one.
  const required = state.reductions.length > 0 ? [] : context.task.acceptance;
  const items = [...new Set([...required, ...success])].map((text, index) => ({ id: `S${index + 1}`, text }));
  const record: Intake = { ...settled, basis: state.basis, success: items };
  keepFacts(context, { intake: record });
  return { kind: "completed", notes: describeIntake(record, state) };
}

function describeEarlier(earlier: Intake): string {
  const targets = bullets(earlier.targets.map(({ id, question }) => `${id}: ${question}`));
  const keep = "Repeat, word for word, each target that still matters: its findings are then kept.";
  return `${describeIntake(earlier, { decisions: [] })}\n\nTargets:\n${targets}\n\n${keep}`;
}

function raise(context: StepContext, from: Escalation["from"], raised: RaisedEscalation): Escalation {
  const escalation = { ...raised, id: context.sessionId, from };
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

async function putToPerson(context: StepContext, escalation: Escalation): Promise<Outcome> {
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
function closeEscalation({ record }: StepContext, { findings }: GatedState, decided: string): void {
  keepFacts({ record }, { escalation: null });
  record.event("design.answer_recorded", decided);
  const waiting = findings?.targets.filter(({ status }) => status === "escalated").map(({ id }) => id) ?? [];
  if (findings && waiting.length > 0)
    keepFacts({ record }, { findings: withStatus(findings, new Set(waiting), "open") });
}

export function allDecisions(intake: Intake, { decisions }: Pick<GatedState, "decisions">): string[] {
  return [...intake.decisions, ...decisions.map(({ text }) => text)];
}

export function describeIntake(intake: Intake, state: Pick<GatedState, "decisions">): string {
  const list = (title: string, items: string[]) => (items.length > 0 ? `${title}:\n${bullets(items)}` : []);
  const success = intake.success.map(({ id, text }) => `${id}: ${text}`);
  return [
    `Objective: ${intake.objective}`,
    list("Success", success),
    list("Constraints", intake.constraints),
    list("Decisions, which are final", allDecisions(intake, state)),
    `Risk: ${intake.risk}. ${intake.risk_reason}`,
  ]
    .flat()
    .join("\n\n");
}
