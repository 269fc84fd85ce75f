// The larger facts of the gated workflow. `facts.ts` lists them with the rest.
import { z } from "zod";
import { preparation, riskLevel } from "./plan.js";

const texts = z.array(z.string());

/** `basis` is the digest of the task's wording and of the answers that Intake had. */
export const intakeSchema = z.lazy(() =>
  z.object({
    basis: z.string(),
    objective: z.string(),
    success: z.array(z.object({ id: z.string(), text: z.string() })),
    constraints: texts,
    decisions: texts,
    risk: riskLevel,
    risk_reason: z.string(),
    targets: z.array(z.object({ id: z.string(), question: z.string() })),
  }),
);

const targetSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    question: z.string(),
    after: texts,
    status: z.enum(["open", "resolved", "dropped", "blocked", "stale", "escalated"]),
    /** Why it matters, or why it was dropped or is blocked. */
    note: z.string(),
  }),
);

const evidenceSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    target: z.string(),
    fact: z.string(),
    sources: z.array(z.object({ path: z.string(), fingerprint: z.string() })),
    rests_on: texts,
    /** The session that found or last confirmed it. */
    session: z.string(),
    stale: z.boolean(),
  }),
);

export const findingsSchema = z.lazy(() =>
  z.object({
    /** The digest of the intake that they answer. */
    intake: z.string(),
    /** The worktree that the sources were read in, and the project's folder within it. */
    root: z.string(),
    folder: z.string(),
    targets: z.array(targetSchema),
    evidence: z.array(evidenceSchema),
    calls: z.int(),
    recommendation: z.object({ profile: preparation, reason: z.string() }),
  }),
);

export const escalationSchema = z.lazy(() =>
  z.object({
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
  }),
);

export type Intake = z.output<typeof intakeSchema>;
export type OpenQuestion = z.output<typeof targetSchema>;
export type DiscoveredFact = z.output<typeof evidenceSchema>;
export type Findings = z.output<typeof findingsSchema>;
export type Escalation = z.output<typeof escalationSchema>;
