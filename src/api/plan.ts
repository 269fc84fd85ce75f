import { z } from "zod";

const texts = z.array(z.string());

export const riskLevel = z.enum(["low", "medium", "high"]);
export const preparation = z.enum(["quick", "plan"]);

const operationSchema = z.object({
  id: z.string(),
  /** The project's own checks, a shell line that Crew runs, or something that a person looks at. */
  kind: z.enum(["checks", "command", "observation"]),
  /** The shell line, or what the person should do and see. */
  action: z.string(),
  /** Text that a command's output must hold, beside exiting with 0. */
  expect: z.string().nullable(),
  timeout_seconds: z.number().nullable(),
  criteria: texts,
  after: texts,
});

/** The canonical contract of a gated task. An approval names the digest of all of it. */
export const contractSchema = z.object({
  task_id: z.string(),
  revision: z.int(),
  /** The digests of what it was drawn from. `guide` is the project's profile. */
  basis: z.object({ intake: z.string(), evidence: z.string(), guide: z.string().nullable() }),
  profile: preparation,
  objective: z.string(),
  success: z.array(z.object({ id: z.string(), text: z.string() })),
  constraints: texts,
  decisions: texts,
  risk: riskLevel,
  approach: z.string(),
  /** Patterns for the paths that may change. */
  scope: texts,
  criteria: z.array(z.object({ id: z.string(), text: z.string(), meets: texts })),
  tasks: z.array(z.object({ id: z.string(), work: z.string(), criteria: texts, evidence: texts, after: texts })),
  risks: z.array(z.object({ risk: z.string(), control: z.string() })),
  evidence: z.array(z.object({ id: z.string(), fact: z.string(), sources: texts })),
  assurance: z.object({
    operations: z.array(operationSchema),
    /** The project's policy when the plan was made. */
    policy: z.object({ checks: texts, review: z.boolean() }),
  }),
});

export const planSchema = z.object({ digest: z.string(), contract: contractSchema });

export type Contract = z.output<typeof contractSchema>;
export type Operation = z.output<typeof operationSchema>;
export type Plan = z.output<typeof planSchema>;
