import { z } from "zod";
import { latestReceipt, type Receipt, receiptsOf, type Session } from "./session.js";

export const CRITERION_STATUSES = ["met", "exception", "blocked", "pending"] as const;
export const CHECK_STATUSES = ["passed", "failed", "unavailable"] as const;

const scored = z.object({ name: z.string(), score: z.number(), floor: z.number() });

/** The `detail` of an `acceptance` receipt: what the reviewer certified, and what Crew ran. */
export const acceptanceSchema = z.object({
  summary: z.string(),
  criteria: z.array(
    z.object({
      specId: z.string(),
      criterionIndex: z.int(),
      text: z.string(),
      status: z.enum(CRITERION_STATUSES),
      evidence: z.array(z.string()),
      exception: z.object({ reason: z.string(), material: z.boolean() }).optional(),
    }),
  ),
  /** The overall score first, then each aspect's. */
  scores: z.array(scored),
  /** Only a command that Crew ran is `required`. The reviewer's own inspections never are. */
  checks: z.array(
    z.object({ name: z.string(), status: z.enum(CHECK_STATUSES), required: z.boolean(), evidence: z.string() }),
  ),
  unverifiedRepositories: z.array(z.string()),
  /** Why the change may not be archived. Empty when it may. */
  reasons: z.array(z.string()),
});

export type Acceptance = z.output<typeof acceptanceSchema>;

export interface CertifiedCandidate extends Acceptance, Pick<Receipt, "outcome"> {
  /** The hash of the files that were judged. */
  candidate: string;
}

/** The latest acceptance report among a task's sessions. */
export function latestAcceptance(sessions: readonly Pick<Session, "receipts">[]): CertifiedCandidate | undefined {
  const receipt = latestReceipt(receiptsOf(sessions), { kind: "acceptance" });
  const report = acceptanceSchema.safeParse(receipt?.detail).data;
  return receipt && report && { ...report, outcome: receipt.outcome, candidate: receipt.subject };
}
