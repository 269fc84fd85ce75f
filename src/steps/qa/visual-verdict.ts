import { readFileSync } from "node:fs";
import { join } from "node:path";
import { eventsNamed, isEvent, stateEvent } from "../../api/events.js";
import { hasFact } from "../../api/facts.js";
import { type CaptureRecord, describePlan, type View } from "../../browser/capture-plan.js";
import { type Composite, compose, manifest } from "../../browser/composites.js";
import { askForVerdict } from "../../step-kit/asking.js";
import type { Outcome, StepContext } from "../../step-kit/context.js";
import { composePrompt, quote, section, VERDICT_FORMAT } from "../../step-kit/prompt.js";
import { taskDigest } from "../../step-kit/receipts.js";
import { readMarker, withoutVerdict } from "../../step-kit/report.js";
import { digest } from "../../system/digest.js";
import { clip } from "../../system/text.js";
import { keepFacts } from "../../task/history.js";
import {
  baselineIsForeign,
  baselineNote,
  baselineRecord,
  type CaptureResult,
  mappedTargets,
  noteBaseline,
  photograph,
  planFor,
  whyNotCaptured,
} from "./capture.js";
import type { WebRoute } from "./product.js";
import type { ProductVersion } from "./product-version.js";
import { emptyFolder } from "./test-target.js";
import { shippedPrompt } from "./tester.js";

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
    (session) => hasFact(session, "visual_verdict") && (session.ended_at ?? "") > latest.created_at,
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
  const policy = digest([shippedPrompt("visual-verdict.md"), taskDigest(task)]);
  const key = { kind: "visual_verdict", subject: hash, policy };
  record.receipt({ ...key, outcome: passed ? "passed" : "failed", summary: clip(note, 1000) });
  keepFacts(context, { visual_verdict: note });
  const notes = [opening, report, note].filter(Boolean).join("\n\n");
  if (passed) return { kind: "completed", notes };
  if (!note.startsWith(`${VISUAL_FAIL} ${RENDERING_IMPOSSIBLE}`)) return { kind: "rejected", notes };
  const fix = "Make it visible and retry, or judge it yourself, log a visual_verdict note and retry.";
  const withoutPictures = note.replace(/( (composites|postchange)\/\S+)+$/, "");
  return { kind: "parked", reason: `${clip(withoutPictures, 800)}\n${fix}`, notes };
}

interface BaselineComparison {
  kind: "compared";
  composites: Composite[];
  before: CaptureRecord | undefined;
  after: CaptureRecord;
  /** Whether every difference between the two is this task's doing. */
  exact: boolean;
}

/** Photographs the changed product, takes the baseline again if it does not match, and puts the pictures in pairs. */
async function compareWithBaseline(
  context: StepContext,
  route: WebRoute,
  { commit, base, alone }: ProductVersion,
): Promise<BaselineComparison | Exclude<CaptureResult, { kind: "captured" }>> {
  const targets = mappedTargets(context);
  const noted = baselineNote(context.events);
  const waived = noted !== undefined && isEvent(noted, "baselineNone");
  const foreign = !waived && baselineIsForeign(context);
  const recorded = waived ? undefined : baselineRecord(context);
  // Pictures pair by number, so a baseline of other targets would pair things that have nothing in common.
  let before = recorded?.targets === targets ? recorded : undefined;

  const result = await photograph(context, { kind: "postchange", route, commit, targets, alignWith: before });
  if (result.kind !== "captured") return result;
  const after = result.record;

  // Other tasks may have landed since Capture, and only the change's own base leaves their work out of the picture.
  const fits = before !== undefined && before.source === base && linesUp(before, after);
  if (route.kind === "preview" && base && !fits && !waived && !foreign) {
    const again = await photograph(context, { kind: "baseline", route, commit: base, targets, alignWith: after });
    if (again.kind === "captured") {
      before = again.record;
      noteBaseline(context);
    } else context.record.remark(`The baseline could not be taken again. ${whyNotCaptured(again)}`);
  }
  const composites = await compose(context.evidenceDir, { useBaseline: foreign || before !== undefined });
  const exact = alone && before !== undefined && before.source === base;
  return { kind: "compared", composites, before, after, exact };
}

/** Whether every picture of `after` has one in `before`, of the same place. */
function linesUp(before: CaptureRecord, after: CaptureRecord): boolean {
  return after.views.every(({ target, scrollY, stems }, index) => {
    const counterpart = before.views[index];
    return (
      counterpart?.target === target &&
      counterpart.scrollY === scrollY &&
      stems.every((stem) => counterpart.stems.includes(stem))
    );
  });
}

/** With more than this in one request, some models refuse pictures as wide as a side-by-side. */
const MOST_PICTURES = 20;
const OTHER_WORK =
  "Other work may have shipped between before and after. Do not fail this task for a difference that has nothing to do with it.";

/** The pictures to attach, as they are cited. If not all fit, each frame gets its most telling one first. */
export function chooseAttachments(evidence: string, composites: readonly Composite[]): string[] {
  const ranked = composites.flatMap((composite) => {
    if (composite.kind === "skip") return composite.after ? [{ file: composite.after, rank: 0 }] : [];
    const { stem, after, sideBySide, overlay, changedPixels } = composite;
    const atRest = /-(top|target)$/.test(stem) ? 0 : 2;
    if (changedPixels === 0) return [{ file: after, rank: 5 + atRest }];
    return [
      { file: sideBySide, rank: atRest },
      { file: overlay, rank: 1 + atRest },
      { file: after, rank: 2 + atRest },
    ];
  });
  // A short page's top is also its target, and a control may look the same when hovered: once is enough.
  const seen = new Set<string>();
  const distinct = ranked.filter(({ file }) => {
    const content = digest(readFileSync(join(evidence, file), "base64"));
    return !seen.has(content) && seen.add(content);
  });
  const kept = distinct.toSorted((a, b) => a.rank - b.rank).slice(0, MOST_PICTURES);
  return distinct.filter((picture) => kept.includes(picture)).map(({ file }) => file);
}

/** The sections of the prompt that go with the pictures. They hold measurements, and no word on how anything looks. */
function describeAttachments(
  { composites, before, after, exact }: BaselineComparison,
  attachments: readonly string[],
): string[] {
  const paired = composites.some(({ kind }) => kind === "pair");
  const pictures = [
    `In the order in which they are attached:\n\n${attachments.map((file, index) => `${index + 1}. ${file}`).join("\n")}`,
    `A picture that is identical to one of these is left out, and so are the least telling beyond ${MOST_PICTURES}.`,
    paired ? "The manifest gives each pair's changed pixels, and the box around them." : "There is no baseline.",
    quote(manifest(composites)),
    ...(paired && !exact ? [OTHER_WORK] : []),
  ];
  const views = after.views.map((view, index) => {
    const counterpart = before?.views[index];
    const facts = [counterpart ? `Before:\n${measurements(counterpart)}` : "", `After:\n${measurements(view)}`];
    return `## ${view.target} on ${view.device} (${view.stems.join(", ")})\n\n${quote(facts.join("\n\n"), 8000)}`;
  });
  return [section("The pictures", pictures.join("\n\n")), section("Measurements", views.join("\n\n"))];
}

function measurements(view: View): string {
  const facts = [
    `HTTP status: ${view.status}`,
    `target: ${view.found ? "found" : "not found, so the page stands in for it"}`,
    `horizontal overflow: ${view.overflowPx}px`,
    `console errors: ${[view.consoleErrorCount, ...view.consoleErrors].join("; ")}`,
    ...(view.blocked.length > 0 ? [`blocked by Crew, and no fault of the change: ${view.blocked.join(" ")}`] : []),
  ];
  return view.device === "desktop" ? `${facts.join("\n")}\nARIA tree:\n${clip(view.aria, 2500)}` : facts.join("\n");
}
