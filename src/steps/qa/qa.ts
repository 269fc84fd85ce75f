import type { Outcome, StepContext, StepKind } from "../../step-kit/context.js";
import { quote, section } from "../../step-kit/prompt.js";
import { judgementKey, passingReceipt } from "../../step-kit/receipts.js";
import { withoutVerdict } from "../../step-kit/report.js";
import { digest } from "../../system/digest.js";
import { shortId } from "../../system/text.js";
import { owesAdvice } from "../../workflow/advice.js";
import { personaOf } from "../../workflow/playtest.js";
import { isExperiential } from "./capture.js";
import { type ProductAccess, routesOf } from "./product.js";
import { findProductVersion, type ProductVersion, triesCandidate } from "./product-version.js";
import { shippedPrompt, tryProduct } from "./tester.js";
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
      const problem = "The task needs a visual verdict, and qa_url shows only what has landed.";
      return { kind: "parked", reason: `${problem} ${fix}` };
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
  if (passingReceipt(context, key) && !owesAdvice(context)) {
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

const NO_PAGES = "You have a shell and no browser. Leave out whatever this persona does that needs a page or a screen.";

/** Walks a journey through the target branch's product. Either verdict completes it: its findings are the result. */
async function playtest(context: StepContext): Promise<Outcome> {
  const { project, catalog, step } = context;
  const [route] = routesOf(project);
  if (!route) {
    const fix =
      `Give the project ${project.id} a preview (a command that serves it on $PORT), ` +
      "a qa_url (where it is deployed) or a qa_install (a command that installs it into $CREW_QA_DIR).";
    return { kind: "parked", reason: `The playtest has no way to reach the product. ${fix}` };
  }
  const name = personaOf(context.task);
  const persona = Object.entries(catalog.personas).find(([known]) => known === name)?.[1];
  if (name !== undefined && persona === undefined) {
    const file =
      context.settings.launcher.kind === "local"
        ? context.home.path("personas", `${name}.md`)
        : `personas/${name}.md to Crew's home on the board's machine`;
    const fix = `Add ${file}, or name one of ${Object.keys(catalog.personas).join(", ")}.`;
    return { kind: "parked", reason: `There is no persona called ${name}. ${fix}` };
  }
  const { commit } = await context.repository.target({ fetch: true });
  const hasOwnPrompt = step.instructions.trim() !== shippedPrompt("qa.md");
  const reply = await tryProduct(context, {
    route,
    commit,
    instructions: hasOwnPrompt ? undefined : shippedPrompt("playtest.md"),
    sections: [
      section(
        "Your persona",
        persona && `${persona.replace(/^#/gm, "##")}\n\n${route.kind === "install" ? NO_PAGES : ""}`,
      ),
    ],
  });
  return reply.kind === "replied" ? { kind: "completed", notes: reply.report } : reply;
}
