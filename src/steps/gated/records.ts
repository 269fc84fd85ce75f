// What the gated steps keep in their sessions' data, each under the key that its comment names.
import { z } from "zod";
import { preparation, riskLevel } from "../../api/plan.js";

const texts = z.array(z.string());

/** `intake`. `basis` is the digest of the task's wording and of the answers that Intake had. */
export const intakeSchema = z.object({
  basis: z.string(),
  objective: z.string(),
  success: z.array(z.object({ id: z.string(), text: z.string() })),
  constraints: texts,
  decisions: texts,
  risk: riskLevel,
  risk_reason: z.string(),
  targets: z.array(z.object({ id: z.string(), question: z.string() })),
});

const targetSchema = z.object({
  id: z.string(),
  question: z.string(),
  after: texts,
  status: z.enum(["open", "resolved", "dropped", "blocked", "stale", "escalated"]),
  /** Why it matters, or why it was dropped or is blocked. */
  note: z.string(),
});

const evidenceSchema = z.object({
  id: z.string(),
  target: z.string(),
  fact: z.string(),
  sources: z.array(z.object({ path: z.string(), fingerprint: z.string() })),
  rests_on: texts,
  /** The session that found or last confirmed it. */
  session: z.string(),
  stale: z.boolean(),
});

/** `findings`. Any step that changes them stores them whole, which voids Discovery's receipt. */
export const findingsSchema = z.object({
  /** The digest of the intake that they answer. */
  intake: z.string(),
  /** The worktree that the sources were read in, and the project's folder within it. */
  root: z.string(),
  folder: z.string(),
  targets: z.array(targetSchema),
  evidence: z.array(evidenceSchema),
  calls: z.int(),
  recommendation: z.object({ profile: preparation, reason: z.string() }),
});

/** `escalation`: a product decision that waits for a person. */
export const escalationSchema = z.object({
  /** The session that raised it. */
  id: z.string(),
  from: z.enum(["intake", "discovery", "planning"]),
  question: z.string(),
  evidence: texts,
  impact: z.string(),
  options: texts,
  /** Counts from 1. */
  recommended: z.int(),
  basis: z.string(),
  affected: texts,
});

/** `reshape`: why the plan with this digest can no longer be built. */
export const reshapeSchema = z.object({ plan: z.string(), reason: z.string() });

export type Intake = z.output<typeof intakeSchema>;
export type OpenQuestion = z.output<typeof targetSchema>;
export type DiscoveredFact = z.output<typeof evidenceSchema>;
export type Findings = z.output<typeof findingsSchema>;
export type Escalation = z.output<typeof escalationSchema>;
