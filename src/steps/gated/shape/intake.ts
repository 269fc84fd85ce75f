import type { Intake } from "../../../api/gated-facts.js";
import type { StepContext, StepKind } from "../../../step-kit/context.js";
import type { Outcome } from "../../../step-kit/outcome.js";
import { bullets, composePrompt, section } from "../../../step-kit/prompt.js";
import { keepFacts } from "../../../task/history.js";
import { stepOfKind } from "../../../workflow/definition.js";
import { showStage, workflowProblem } from "../route.js";
import { type GatedState, readGatedState } from "../state.js";
import { describeIntake } from "./describe.js";
import { closeEscalation, putToPerson, raise } from "./escalation.js";
import { graphProblems } from "./graph.js";
import { askForValid, intakeReply, withoutRepository } from "./replies.js";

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
    return {
      kind: "completed",
      notes: decided.text,
      next: from === "intake" ? undefined : stepOfKind(context.workflow, from).name,
    };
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
    ...graphProblems(
      "target",
      value.targets.map(({ id }) => ({ id, after: [] })),
    ),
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
