import { join } from "node:path";
import { eventsNamed, stateEvent } from "../../api/events.js";
import { factOf } from "../../api/facts.js";
import { describePlan } from "../../browser/capture-plan.js";
import { manifest } from "../../browser/composites.js";
import { askForVerdict } from "../../step-kit/asking.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { composePrompt, VERDICT_FORMAT } from "../../step-kit/prompt.js";
import { taskDigest } from "../../step-kit/receipts.js";
import { readMarker, withoutVerdict } from "../../step-kit/report.js";
import { digest } from "../../system/digest.js";
import { clip } from "../../system/text.js";
import { keepFacts } from "../../task/history.js";
import { chooseAttachments, describeAttachments } from "./attachments.js";
import { mappedTargets } from "./baseline.js";
import { type BaselineComparison, compareWithBaseline } from "./comparison.js";
import { planFor } from "./photograph.js";
import type { WebRoute } from "./product.js";
import { shippedPrompt } from "./product-test.js";
import type { ProductVersion } from "./product-version.js";
import { emptyFolder } from "./test-target.js";

const REASON_FORMAT = "If you fail it, include one line that begins `reason:`.";

/** `note` begins with `visual_verdict:`, and alone decides what happens. */
type VisualVerdict = { kind: "verdict"; note: string; report?: string };

/** Decides how the change looks. A note that someone else has logged for this very work decides it just as well. */
export async function visualVerdict(
  context: StepContext,
  route: WebRoute,
  version: ProductVersion,
  mechanicalNotes: string,
): Promise<Outcome> {
  const plan = describePlan(planFor(context, mappedTargets(context)));
  const opening = `${mechanicalNotes}\n\nvisual: pending\ncapture_plan: ${plan}`;
  const logged = await loggedVerdict(context, version);
  if (logged) return enforce(context, version, logged, opening);

  const own = await judgePictures(context, route, version);
  const meanwhile = await loggedVerdict(context, version);
  if (meanwhile) return enforce(context, version, meanwhile, opening);
  if (own.kind !== "verdict") return "reason" in own && own.kind !== "skipped" ? withNotes(own, opening) : own;
  context.record.event("note", own.note);
  return enforce(context, version, own, opening);
}

function withNotes<Unfinished extends { notes?: string }>(outcome: Unfinished, opening: string): Unfinished {
  return { ...outcome, notes: [opening, outcome.notes].filter(Boolean).join("\n\n") };
}

const VISUAL_PASS = stateEvent("visualPass").message;
const VISUAL_FAIL = stateEvent("visualFail").message;
const RENDERING_IMPOSSIBLE = "rendering impossible:";

/** The latest verdict since the work last changed. A FAIL takes effect once, so that a retry gets a fresh look. */
async function loggedVerdict(context: StepContext, { changedAt }: ProductVersion): Promise<VisualVerdict | undefined> {
  const { events } = await context.api.call("gettask", { id: context.task.id });
  const since = Math.max(changedAt, Date.parse(context.task.restarted_at ?? context.task.created_at));
  const latest = eventsNamed(events, "visualPass", "visualFail").at(-1);
  if (!latest || Date.parse(latest.created_at) <= since) return undefined;
  const enforced = context.history.some(
    (session) =>
      Date.parse(session.started_at) > since && factOf(session, "visual_verdict") === context.mask(latest.message),
  );
  return enforced && latest.message.startsWith(VISUAL_FAIL) ? undefined : { kind: "verdict", note: latest.message };
}

async function judgePictures(
  context: StepContext,
  route: WebRoute,
  version: ProductVersion,
): Promise<VisualVerdict | Outcome> {
  const comparison = await compareWithBaseline(context, route, version);
  if (comparison.kind === "uncapturable") {
    return { kind: "verdict", note: clip(`${VISUAL_FAIL} ${RENDERING_IMPOSSIBLE} ${comparison.reason}`, 2000) };
  }
  if (comparison.kind !== "compared") return comparison;
  if ((await context.agent.capabilities())?.images === false) {
    const cause = `The provider ${context.agent.provider} cannot see images, so it cannot give the visual verdict.`;
    const fix = `Set agents.${context.step.role} in crew.json to one that can, or look at ${context.evidenceDir} yourself and log a visual_verdict note. Then retry.`;
    return { kind: "parked", reason: `${cause} ${fix}`, notes: manifest(comparison.composites) };
  }
  return askTester(context, comparison);
}

async function askTester(context: StepContext, comparison: BaselineComparison): Promise<VisualVerdict | Outcome> {
  const { evidenceDir } = context;
  const attachments = chooseAttachments(evidenceDir, comparison.composites);
  const prompt = composePrompt(context, {
    instructions: shippedPrompt("visual-verdict.md"),
    sections: describeAttachments(comparison, attachments),
    format: [REASON_FORMAT, VERDICT_FORMAT],
    reportsOf: [],
  });
  const images = attachments.map((file) => join(evidenceDir, file));
  const reply = await askForVerdict(context, { cwd: emptyFolder(context), ownTools: "none", prompt, images });
  if (reply.kind !== "replied") return reply;

  const findings = withoutVerdict(reply.report);
  const alone = comparison.composites.some(({ kind }) => kind === "pair")
    ? ""
    : "no baseline; judged on the rubric alone";
  const pictures = `The pictures are in ${evidenceDir}.\n${manifest(comparison.composites)}`;
  const report = [pictures, alone, findings].filter(Boolean).join("\n\n");
  const impossible = readMarker(
    findings.replace(/^\W{0,20}reason\W{0,20}(?=rendering impossible)/gim, ""),
    "rendering impossible",
  );
  const reason = impossible ? `${RENDERING_IMPOSSIBLE} ${impossible}` : (readMarker(findings, "reason") ?? findings);
  // A pass beside the admission that nothing could be seen is no pass.
  const passed = reply.verdict === "PASS" && !impossible;
  const head = passed ? VISUAL_PASS : `${VISUAL_FAIL} ${clip(reason.replace(/\s+/g, " "), 600) || "no reason given"}`;
  return { kind: "verdict", note: `${head} ${attachments.join(" ")}`, report };
}

function enforce(
  context: StepContext,
  { hash }: ProductVersion,
  { note, report }: VisualVerdict,
  opening: string,
): Outcome {
  const { record, task } = context;
  const passed = note.startsWith(VISUAL_PASS);
  const key = {
    kind: "visual_verdict",
    subject: hash,
    policy: digest([shippedPrompt("visual-verdict.md"), taskDigest(task)]),
  };
  record.receipt({ ...key, outcome: passed ? "passed" : "failed", summary: clip(note, 1000) });
  keepFacts(context, { visual_verdict: note });
  const notes = [opening, report, note].filter(Boolean).join("\n\n");
  if (passed) return { kind: "completed", notes };
  if (!note.startsWith(`${VISUAL_FAIL} ${RENDERING_IMPOSSIBLE}`)) return { kind: "rejected", notes };
  const fix = "Make it visible and retry, or judge it yourself, log a visual_verdict note and retry.";
  return {
    kind: "parked",
    reason: `${clip(note.replace(/( (composites|postchange)\/\S+)+$/, ""), 800)}\n${fix}`,
    notes,
  };
}
