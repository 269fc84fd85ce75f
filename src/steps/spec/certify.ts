import type { Acceptance } from "../../api/acceptance.js";
import { askForValue } from "../../step-kit/asking.js";
import type { StepContext } from "../../step-kit/context.js";
import { bullets, joinSections, quote, section } from "../../step-kit/prompt.js";
import { clip, plural } from "../../system/text.js";
import { latestReport } from "../../task/history.js";
import { describeChange } from "../review.js";
import { judge, reviewReplySchema } from "./acceptance.js";
import { briefRole, describeDesign } from "./briefing.js";
import { type SpecContext, specStep } from "./context.js";
import { acceptanceKey, currentVerification, type Design, designKey, type Verification } from "./gates.js";
import { inWorkspace } from "./workspace.js";

/** Has the reviewer certify every criterion, and binds the report to the very files that it read. */
export const certify = specStep(async (spec) => {
  const { context, workspace } = spec;
  const verified = await currentVerification(spec);
  if (verified.kind !== "passed") return verified;
  const { design, verification, subject } = verified;
  const { requirements } = workspace.scope;
  const prompt = await briefReviewer(spec, design, verification);

  let report: Acceptance | undefined;
  let designFindings: string[] = [];
  const outcome = await workspace.reading(async () => {
    const reply = await askForValue(
      context,
      { ...inWorkspace(workspace, "read"), prompt },
      reviewReplySchema(requirements),
    );
    if (reply.kind !== "replied") return reply;
    designFindings = reply.value.designFindings;
    report = judge(reply.value, requirements, verification, context.settings.review);
    const notes = joinSections(summarise(report), bullets(report.reasons), report.summary).trim();
    return { kind: report.reasons.length === 0 ? "completed" : "rejected", notes };
  });
  if (report && (outcome.kind === "completed" || outcome.kind === "rejected")) {
    context.record.receipt({
      ...acceptanceKey(context, verification, subject),
      outcome: outcome.kind === "completed" ? "passed" : "failed",
      summary: clip(summarise(report), 2000),
      detail: { ...report, session: context.sessionId },
    });
    // The developer may not mend the design, so it is voided, and Develop finds that it has to go back.
    if (designFindings.length > 0) {
      const summary = clip(designFindings.join(" "), 2000);
      context.record.receipt({ ...designKey(context, design), outcome: "failed", summary });
    }
  }
  return outcome;
});

async function briefReviewer(spec: SpecContext, design: Design, verification: Verification): Promise<string> {
  const { context, workspace } = spec;
  const { minScore, aspects } = context.settings.review;
  const floors = Object.entries({ score: minScore, ...aspects }).map(([name, floor]) => `${name}: ${floor}`);
  const changes = (await workspace.changes()).map(({ id, change }) => {
    const patch = withoutDocuments(change.patch, design);
    return `## ${id}\n\n${change.paths.length > 0 ? describeChange({ ...change, patch }) : "Nothing changed here."}`;
  });
  const claim = latestReport(context, "develop");
  return briefRole(spec, [
    describeDesign(spec, design),
    section("The developer's summary, which is only a claim", claim && quote(claim)),
    section("The change", changes.join("\n\n")),
    section("Checks", describeVerification(verification)),
    section("Floors", `A score below its floor sends the work back.\n\n${bullets(floors)}`),
    section("Your previous findings", previousFindings(context)),
  ]);
}

/** The design is quoted whole, so the patch need not hold it a second time. */
function withoutDocuments(patch: string, { documents }: Design): string {
  const isDocument = (part: string) => {
    const path = /^diff --git a\/(.*) b\/\1\n/.exec(part)?.[1];
    return path !== undefined && path in documents;
  };
  return patch
    .split(/^(?=diff --git )/m)
    .filter((part) => !isDocument(part))
    .join("");
}

function describeVerification({ checks, unverifiedRepositories }: Verification): string {
  return bullets([
    ...checks.map(
      ({ repositoryId, command }) => `Crew ran \`${command}\` in ${repositoryId} on these files. It passed.`,
    ),
    ...unverifiedRepositories.map((id) => `${id} has no check, so nothing but your reading vouches for it.`),
  ]);
}

function previousFindings({ history, step }: StepContext): string {
  const last = history.findLast(({ step: name, receipts }) => name === step.name && receipts.length > 0);
  return last?.status === "rejected" ? `See first whether each was resolved.\n\n${quote(last.notes ?? "")}` : "";
}

function summarise({ criteria, scores, reasons }: Acceptance): string {
  const count = (wanted: string) => criteria.filter(({ status }) => status === wanted).length;
  const excepted = count("exception") > 0 ? `, with ${plural(count("exception"), "exception")}` : "";
  const decision = reasons.length === 0 ? "Accepted" : "Not accepted";
  return `${decision}. Criteria met: ${count("met")} of ${criteria.length}${excepted}. Score: ${scores[0]?.score}.`;
}
