import type { StepContext, StepKind } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { quote, section } from "../../step-kit/prompt.js";
import { judgementKey, passingReceipt } from "../../step-kit/receipts.js";
import { withoutVerdict } from "../../step-kit/report.js";
import { digest } from "../../system/digest.js";
import { shortId } from "../../system/text.js";
import { isExperiential } from "./baseline.js";
import { playtest } from "./playtest.js";
import { type ProductAccess, routesOf } from "./product.js";
import { tryProduct } from "./product-test.js";
import { findProductVersion, type ProductVersion, triesCandidate } from "./product-version.js";
import { visualVerdict } from "./visual-verdict.js";

/** Tries a task's result as a user would: whether it works, and then, for an experiential task, how it looks. */
export const qa: StepKind = {
  async perform(context) {
    if (context.workflow.reworkTarget === null) return playtest(context);
    const routes = routesOf(context.project);
    const route = routes.find(({ kind }) => kind !== "deployed" || !triesCandidate(context));
    const experiential = isExperiential(context);
    if (!route && !experiential) {
      const why =
        routes.length > 0 ? "qa_url shows only what has landed" : "the project has no preview, qa_url or qa_install";
      return { kind: "skipped", reason: `There is no way to reach the product: ${why}.` };
    }
    if (!route || (experiential && route.kind === "install")) {
      const fix = `Give the project a preview, or put ${context.step.name} after Integrate.`;
      return {
        kind: "parked",
        reason: `The task needs a visual verdict, and qa_url shows only what has landed. ${fix}`,
      };
    }
    const version = await findProductVersion(context);
    if (version.kind !== "version") return version;
    const mechanical = await tryChange(context, route, version);
    if (mechanical.kind !== "completed" || !experiential || route.kind === "install") return mechanical;
    return visualVerdict(context, route, version, withoutVerdict(mechanical.notes));
  },
};

async function tryChange(
  context: StepContext,
  route: ProductAccess,
  { commit, hash }: ProductVersion,
): Promise<Outcome> {
  const { record, step } = context;
  const { policy, ...judged } = judgementKey(context, step, hash);
  const key = { ...judged, policy: digest([policy, route]) };
  if (passingReceipt(context, key)) {
    return { kind: "completed", notes: `${shortId(hash)} was tried in an earlier session, and it works.` };
  }
  const sections = [section("Your previous findings", previousFindings(context))];
  const reply = await tryProduct(context, { route, commit, sections });
  if (reply.kind !== "replied") return reply;
  const passed = reply.verdict === "PASS";
  const outcome = passed ? (reply.verified ? "passed" : "unverified") : "failed";
  record.receipt({ ...key, outcome, summary: passed ? "It works." : "It does not work." });
  return { kind: passed ? "completed" : "rejected", notes: reply.report };
}

function previousFindings({ history, step }: StepContext): string {
  const last = history.findLast(({ step: name, status }) => name === step.name && status === "rejected");
  return last ? `You sent this work back before.\n\n${quote(withoutVerdict(last.notes ?? ""))}` : "";
}
