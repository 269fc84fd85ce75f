import { z } from "zod";
import { CHECK_STATUSES } from "../../api/acceptance.js";
import { latestReceipt, type ReceiptKey } from "../../api/session.js";
import type { Outcome, StepContext } from "../../step-kit/context.js";
import { judgementKey } from "../../step-kit/receipts.js";
import { commandSchema } from "../../system/command.js";
import { digest } from "../../system/digest.js";
import { listSome } from "../../system/text.js";
import type { PlannedCheck } from "../../task/scope.js";
import { stepOfKind } from "../../workflow/definition.js";
import type { SpecKind } from "../../workflow/kinds.js";
import type { SpecContext } from "./context.js";
import { differing, fingerprintsSchema, mainSpec, specNames } from "./openspec.js";

// Each receipt's policy names the session that gave the one before it. So a step that runs again voids all after it.

const designSchema = z.object({
  session: z.string(),
  documents: fingerprintsSchema,
  /** The main specifications that the architect read, and that Archive will replace. */
  replaces: fingerprintsSchema,
  proposedChecks: z.array(z.object({ repositoryId: z.string(), command: commandSchema })),
});

export const verificationSchema = z.object({
  session: z.string(),
  checks: z.array(
    z.object({ repositoryId: z.string(), command: z.string(), status: z.enum(CHECK_STATUSES), summary: z.string() }),
  ),
  unverifiedRepositories: z.array(z.string()),
});

export type Design = z.output<typeof designSchema>;
export type Verification = z.output<typeof verificationSchema>;

type Designed = { kind: "passed"; design: Design };
type Verified = Designed & { subject: string; verification: Verification };

/** The approved design, if its documents are as the architect left them. */
export function approvedDesign({ context, openspec }: SpecContext): Designed | Outcome {
  const design = latestDesign(context);
  if (!design) {
    const reason = "No design stands: there is none yet, the task has changed, or Review faulted it.";
    return backTo(context, "architect", reason);
  }
  const altered = differing(design.documents, openspec.documents());
  if (altered.length === 0) return { kind: "passed", design };
  return backTo(context, "architect", `The approved design has been altered: ${listSome(altered, 10)}.`);
}

/** The approved design, if archiving it would also overwrite nothing that the architect has not seen. */
export function currentDesign(spec: SpecContext): Designed | Outcome {
  const approved = approvedDesign(spec);
  if (approved.kind !== "passed") return approved;
  const { replaces, documents } = approved.design;
  const moved = differing(replaces, spec.openspec.fingerprints(specNames(documents).map(mainSpec)));
  if (moved.length === 0) return approved;
  return backTo(spec.context, "architect", `${listSome(moved, 10)} changed after the design that replaces it.`);
}

/** The design and the verification, if both hold for the files as they stand. */
export async function currentVerification(spec: SpecContext): Promise<Verified | Outcome> {
  const current = await spec.workspace.current();
  if (current.kind !== "current") return current;
  const designed = currentDesign(spec);
  if (designed.kind !== "passed") return designed;
  const key = verificationKey(spec, designed.design, current.subject);
  const receipt = latestReceipt(spec.context.record.receipts(), key);
  const verification = verificationSchema.safeParse(receipt?.detail).data;
  if (verification && receipt?.outcome !== "failed") return { ...designed, subject: current.subject, verification };
  return backTo(spec.context, "verify", "The work as it now stands has not been verified.");
}

/** Every gate before Archive. `review` identifies the one review that passed these files. */
export async function currentReview(spec: SpecContext): Promise<(Verified & { review: string }) | Outcome> {
  const verified = await currentVerification(spec);
  if (verified.kind !== "passed") return verified;
  const key = acceptanceKey(spec.context, verified.verification, verified.subject);
  const receipt = latestReceipt(spec.context.record.receipts(), key);
  if (receipt?.outcome === "passed") return { ...verified, review: digest(receipt) };
  return backTo(spec.context, "certify", "The work as it now stands has not passed review.");
}

function latestDesign(context: StepContext): Design | undefined {
  const receipt = latestReceipt(context.record.receipts(), { kind: "design" });
  const design = designSchema.safeParse(receipt?.detail).data;
  return design && receipt?.outcome === "passed" && receipt.policy === designKey(context, design).policy
    ? design
    : undefined;
}

/** The owner's checks, and for a repository that has none, those that the architect proposed. */
export function planOf({ workspace }: SpecContext, { proposedChecks }: Design): PlannedCheck[] {
  const { checks } = workspace.scope;
  const uncovered = (id: string) => !checks.some(({ repositoryId }) => repositoryId === id);
  return [...checks, ...proposedChecks.filter(({ repositoryId }) => uncovered(repositoryId))];
}

export function designKey(context: StepContext, { documents }: Design): ReceiptKey {
  return judgementKey(context, stepOfKind(context.workflow, "architect"), digest(documents));
}

export function verificationKey(spec: SpecContext, design: Design, subject: string): ReceiptKey {
  const { setup, env } = spec.context.project;
  return { kind: "verification", subject, policy: digest([design.session, planOf(spec, design), setup, env]) };
}

export function acceptanceKey(context: StepContext, verification: Verification, subject: string): ReceiptKey {
  const key = judgementKey(context, stepOfKind(context.workflow, "certify"), subject);
  return { ...key, policy: digest([key.policy, verification.session, context.settings.review]) };
}

function backTo(context: StepContext, kind: SpecKind, reason: string): Outcome {
  return { kind: "skipped", reason, next: stepOfKind(context.workflow, kind).name };
}
