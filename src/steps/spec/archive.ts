import type { Outcome } from "../../step-kit/context.js";
import { judgementKey, requireApproval } from "../../step-kit/receipts.js";
import { listSome, shortId } from "../../system/text.js";
import { archiveChange, keepDocuments, type SpecContext, specStep, writing } from "./context.js";
import { currentReview } from "./gates.js";
import { mainSpec, specNames } from "./openspec.js";

/** Makes the reviewed specifications the main ones. Its receipt names the files as they are afterwards. */
export const archive = specStep(async (spec) => {
  const { context, openspec } = spec;
  const reviewed = await currentReview(spec);
  if (reviewed.kind !== "passed") return reviewed;
  const specs = specNames(reviewed.design.documents);
  const replaced = listSome(specs.map(mainSpec), 10);
  const withheld = approval(spec, reviewed.subject, reviewed.review, replaced);
  if (withheld) return withheld;

  const folder = await writing(context, () => archiveChange(context, openspec, specs));
  const kept = await keepDocuments(spec, `Archive ${openspec.change}`);
  if (kept.kind !== "current") return kept;
  const notes = `Wrote ${replaced}. The change's documents are in ${folder}.`;
  context.record.receipt({
    ...judgementKey(context, context.step, kept.subject),
    outcome: "passed",
    summary: notes,
    detail: { folder, specs, reviewed: reviewed.subject },
  });
  return { kind: "completed", notes };
});

/** Null if archiving may go ahead. An approval names one review of one candidate, and lasts as long as that does. */
function approval(
  { context, openspec }: SpecContext,
  subject: string,
  review: string,
  replaced: string,
): Outcome | null {
  const { settings, task } = context;
  if (!settings.approvalBeforeArchive) return null;
  const evidence = context.inPlace ? "" : ` See the evidence with: crew show ${shortId(task.id)}`;
  const message = `Archive ${openspec.change}, writing ${replaced}?${evidence}`;
  return requireApproval(context, { subject, digest: review, action: "archiving", message });
}
