// What the shaping agents reply with. Each description is part of the prompt.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { preparation, riskLevel } from "../../api/plan.js";
import { askForValue } from "../../step-kit/asking.js";
import type { AgentCall, Outcome, StepContext } from "../../step-kit/context.js";

const text = z.string().trim().min(1).max(4000);
const id = z.string().regex(/^[A-Za-z][\w-]{0,39}$/, "expected a short id such as T1 or cart-total");
const some = <T extends z.ZodType>(item: T, most = 60) => z.array(item).max(most).default([]);
const atLeastOne = <T extends z.ZodType>(item: T, most = 60) => z.array(item).min(1).max(most);

const escalation = z
  .object({
    question: text,
    evidence: atLeastOne(text, 10).describe("What raises it, each with where it comes from."),
    impact: text.describe("What the answer changes for the product's users."),
    options: z.array(text).min(2).max(3).describe("Each with its consequence."),
    recommended: z.int().min(1).max(3).describe("The number of the option that you recommend, from 1."),
    basis: text.describe("Why you recommend it."),
    affected: some(id).describe("The targets that must be looked into again once it is decided."),
  })
  .refine(({ recommended, options }) => recommended <= options.length, "recommended names no option");

const newTarget = z.object({
  id,
  question: text,
  impact: text.describe("What in the plan depends on the answer."),
  after: some(id).describe("The targets that must be answered first."),
});

export const intakeReply = z.object({
  objective: text.describe("One sentence."),
  success: atLeastOne(text, 30).describe("What can be observed once it is done."),
  constraints: some(text),
  decisions: some(text).describe("The product choices that you made, each with its reason."),
  risk: riskLevel,
  risk_reason: text,
  targets: atLeastOne(z.object({ id, question: text }), 12).describe("What Discovery must find out."),
  escalation: escalation.nullish(),
});

export const discoveryReply = z.object({
  new_targets: some(newTarget, 20),
  evidence: some(
    z.object({
      id: id.describe("The id of existing evidence replaces it."),
      target: id,
      fact: text,
      sources: atLeastOne(z.string().min(1).max(1000), 20).describe("Paths of files or folders, with no line numbers."),
      rests_on: some(id).describe("Other evidence that this is inferred from."),
    }),
    100,
  ),
  still_true: some(id, 200).describe("Stale evidence that you have read again and found unchanged."),
  withdrawn: some(id, 200).describe("Evidence that is no longer true or needed."),
  targets: some(z.object({ id, status: z.enum(["resolved", "dropped", "blocked"]), note: z.string().max(2000) }), 100),
  sufficient: z.boolean().describe("Whether someone who cannot open the repository could now plan the work."),
  recommendation: z.object({ profile: preparation, reason: text }),
  escalation: escalation.nullish(),
});

const draft = z.object({
  approach: z.string().trim().min(1).max(12_000),
  scope: atLeastOne(z.string().trim().min(1).max(300), 100).describe("Files, folders or globs that may change."),
  criteria: atLeastOne(z.object({ id, text, meets: some(id, 250).describe("Ids of success items.") })),
  tasks: atLeastOne(z.object({ id, work: text, criteria: some(id), evidence: some(id), after: some(id) })),
  risks: some(z.object({ risk: text, control: text }), 20),
  risk: riskLevel.nullish().describe("Only if the evidence shows a higher risk than Intake saw."),
  operations: atLeastOne(
    z.object({
      id,
      kind: z.enum(["checks", "command", "observation"]),
      action: z.string().trim().max(4000).default(""),
      expect: z.string().min(1).max(500).nullable().default(null),
      timeout_seconds: z.int().min(1).max(86_400).nullable().default(null),
      criteria: some(id),
      after: some(id),
    }),
    40,
  ),
});

export const planningReply = z.object({
  plan: draft.nullish().describe("Only if a builder could carry it out with no decision of weight left."),
  missing: some(newTarget, 12).describe("In place of a plan: the facts that you lack."),
  escalation: escalation.nullish(),
});

export type RaisedEscalation = z.output<typeof escalation>;
export type NewTarget = z.output<typeof newTarget>;
export type DiscoveryReply = z.output<typeof discoveryReply>;
export type PlanningReply = z.output<typeof planningReply>;

/** An empty folder, and no tools. */
export function withoutRepository({ tempDir }: StepContext): Omit<AgentCall, "prompt"> {
  return { cwd: mkdtempSync(join(tempDir, "empty-")), ownTools: "none" };
}

/** Asks for a reply in which `problemsOf` finds nothing, with one turn to repair it. */
export function askForValid<T>(
  context: StepContext,
  call: AgentCall,
  schema: z.ZodType<T>,
  problemsOf: (value: T) => string[],
): Promise<{ kind: "replied"; value: T } | Outcome> {
  const sound = schema.superRefine((value, check) => {
    const problems = problemsOf(value);
    if (problems.length > 0) check.addIssue(problems.slice(0, 20).join("; "));
  });
  return askForValue(context, call, sound);
}
