import { allFacts, factOf, latestFact } from "../../api/facts.js";
import type { Escalation, Findings, Intake } from "../../api/gated-facts.js";
import type { Contract, Plan } from "../../api/plan.js";
import type { Answer, Session } from "../../api/session.js";
import type { PendingRequest } from "../../api/task.js";
import type { Outcome, StepContext } from "../../step-kit/context.js";
import { taskDigest } from "../../step-kit/receipts.js";
import { digest } from "../../system/digest.js";
import { clipMiddle } from "../../system/text.js";

export const OPTION_LETTERS = ["a", "b", "c"];

export type GatedHistory = Pick<StepContext, "task" | "project" | "history">;

interface ProductDecision {
  escalation: Escalation;
  /** The question with what was decided. */
  text: string;
}

/** All that a gated task has settled, as its sessions tell it. Whether each part still holds is for the guards. */
export interface GatedState {
  /** What Intake must have worked from in order to be current. */
  basis: string;
  intake: Intake | undefined;
  decisions: ProductDecision[];
  /** What a person asked to leave out when Discovery's budget was spent. */
  reductions: string[];
  /** The escalation that Intake has not yet closed. */
  escalation: Escalation | undefined;
  findings: Findings | undefined;
  choice: { profile: Contract["profile"]; by: string } | undefined;
  plan: Plan | undefined;
  /** What a person, Build or Assure has asked to have changed in that plan. */
  objections: string[];
}

export function readGatedState(past: GatedHistory): GatedState {
  const { task, history } = past;
  const decisions = history.flatMap((session) => decisionOn(session, history));
  const reductions = answered(history, "budget").flatMap(({ answer }) =>
    answer.decision === "reduce" ? (answer.text ?? []) : [],
  );
  const ownDecisions = decisions.filter(({ escalation }) => escalation.from === "intake").map(({ text }) => text);
  const plan = latestFact(history, "plan");
  return {
    basis: digest([taskDigest(task), task.project, ownDecisions, reductions]),
    intake: latestFact(history, "intake"),
    decisions,
    reductions,
    escalation: latestFact(history, "escalation") ?? undefined,
    findings: latestFact(history, "findings"),
    choice: choiceOf(past),
    plan,
    objections: plan ? objectionsTo(plan, history) : [],
  };
}

/** The digests that tie a contract to what it was drawn from. A fact that is confirmed anew does not change them. */
export function basisOf(intake: Intake, findings: Findings, { decisions }: GatedState) {
  return {
    intake: digest([intake, decisions.map(({ text }) => text)]),
    evidence: digest(citable(findings)),
  };
}

export function citable({ evidence }: Findings): Contract["evidence"] {
  return evidence.map(({ id, fact, sources }) => ({ id, fact, sources: sources.map(({ path }) => path) }));
}

function decisionOn(session: Session, history: readonly Session[]): ProductDecision[] {
  const escalation = factOf(session, "escalation");
  const answer = escalation && answered(history, "decision", digest(escalation)).at(-1)?.answer;
  return escalation && answer ? [{ escalation, text: describeDecision(escalation, answer) }] : [];
}

function describeDecision({ question, options }: Escalation, { decision, text, by }: Answer): string {
  const chosen = [options[OPTION_LETTERS.indexOf(decision)], text].filter(Boolean).join(" ");
  return `${question} Decided by ${by}: ${chosen}`;
}

function choiceOf({ task, project, history }: GatedHistory): GatedState["choice"] {
  if (task.profile === "plan") return { profile: "plan", by: "the task" };
  if (project.gated_profile === "plan") return { profile: "plan", by: "the project's policy" };
  const answer = answered(history, "profile").at(-1)?.answer;
  const profile = answer?.decision;
  return answer && (profile === "quick" || profile === "plan") ? { profile, by: answer.by } : undefined;
}

function objectionsTo(plan: Plan, history: readonly Session[]): string[] {
  const changes = answered(history, "plan", plan.digest).flatMap(({ answer }) =>
    answer.decision === "change" ? `${answer.by} asked for this change: ${answer.text}` : [],
  );
  const found = allFacts(history, "reshape");
  return [...changes, ...found.flatMap(({ plan: about, reason }) => (about === plan.digest ? reason : []))];
}

/** What the gated steps put to a person. */
type Topic = "decision" | "budget" | "profile" | "drift" | "plan" | "observations";

type Answered = Session & { answer: Answer };

/** The topic opens the request's id, so that an answer to one thing can never pass for an answer to another. */
export function ask(
  { sessionId }: Pick<StepContext, "sessionId">,
  topic: Topic,
  request: Pick<PendingRequest, "message" | "options" | "digest" | "cancels">,
): Outcome {
  const kind = topic === "plan" ? "approval" : "question";
  const message = clipMiddle(request.message, 18_000);
  return { kind: "asking", request: { ...request, id: `${topic}:${sessionId}`, kind, message } };
}

/** The sessions on which a person has answered, oldest first. Only an operator's token can write an answer. */
export function answered(history: readonly Session[], topic: Topic, digest?: string): Answered[] {
  return history.filter(
    (session): session is Answered =>
      session.answer !== null &&
      session.request?.id.startsWith(`${topic}:`) === true &&
      (digest === undefined || session.request.digest === digest),
  );
}
