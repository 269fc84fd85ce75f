import { join } from "node:path";
import { eventsNamed, isEvent, stateEvent } from "../../api/events.js";
import { hasFact } from "../../api/facts.js";
import type { TaskEvent } from "../../api/task.js";
import { CaptureError, capture } from "../../browser/capture.js";
import {
  type CaptureKind,
  type CaptureRecord,
  capturePlan,
  MOST_TARGETS,
  readCaptureRecord,
} from "../../browser/capture-plan.js";
import { listCaptures } from "../../browser/composites.js";
import type { Outcome, StepContext, StepKind } from "../../step-kit/context.js";
import { readMarker } from "../../step-kit/report.js";
import { CrewError, messageOf } from "../../system/errors.js";
import { keepFacts, latestReport, recall } from "../../task/history.js";
import type { Workflow } from "../../workflow/definition.js";
import { type WebRoute, webRouteOf, withWebProduct } from "./product.js";

const MOST_ATTEMPTS = 2;

/** Photographs the product before an experiential task changes it. */
export const captureStep: StepKind = {
  async perform(context) {
    const { task, step, api } = context;
    const route = webRouteOf(context.project);
    if (!route) return { kind: "skipped", reason: "The project has nothing to render: it has no preview or qa_url." };
    if (!isExperiential(context)) return { kind: "skipped", reason: "The task changes nothing that is rendered." };
    const unjudgeable = await ensureVisualVerdict(context);
    if (unjudgeable) return unjudgeable;
    const noted = baselineNote(context.events);
    if (noted) return { kind: "skipped", reason: `The baseline is already recorded: ${noted.message}` };

    const attempt = eventsNamed(context.events, "baselineRequested").length + 1;
    if (attempt > MOST_ATTEMPTS) return doWithout(context);
    // Logged at once, so that an attempt that kills the worker counts too.
    const requested = stateEvent("baselineRequested", `(attempt ${attempt})`);
    await api.call("logevent", { task_id: task.id, ...requested, identity: step.identity });
    const result = await captureBaseline(context, route);
    if (result.kind === "captured") return { kind: "completed", notes: noteBaseline(context) };

    const reason = `No baseline could be captured. ${whyNotCaptured(result)}`;
    if (attempt < MOST_ATTEMPTS) return { kind: "failed", reason, notes: "notes" in result ? result.notes : undefined };
    context.record.remark(reason);
    return doWithout(context);
  },
};

async function captureBaseline(context: StepContext, route: WebRoute): Promise<CaptureResult> {
  try {
    const { commit } = await context.repository.target({ fetch: true });
    return await photograph(context, { kind: "baseline", route, commit, targets: mappedTargets(context) });
  } catch (error) {
    if (!(error instanceof CrewError) || context.signal.aborted) throw error;
    return { kind: "uncapturable", reason: error.message };
  }
}

function doWithout({ record }: StepContext): Outcome {
  const { type, message } = stateEvent("baselineNone", `(capture unavailable after ${MOST_ATTEMPTS} attempts)`);
  record.event(type, message);
  return { kind: "completed", notes: message };
}

/** An experiential task needs a visual verdict, so one whose workflow has no QA moves to the same workflow with QA. */
async function ensureVisualVerdict(context: StepContext): Promise<Outcome | undefined> {
  const { workflow, catalog, task, api, record } = context;
  const hasQa = ({ steps }: Workflow) => steps.some(({ does }) => does === "tests");
  if (hasQa(workflow)) return undefined;
  const outline = ({ steps }: Workflow) => JSON.stringify(steps.filter(({ does }) => does !== "tests"));
  const fuller = catalog.workflows.find((other) => hasQa(other) && outline(other) === outline(workflow));
  const need = `The task changes what is rendered, and ${workflow.name} has no QA step to give the visual verdict`;
  if (!fuller) return { kind: "parked", reason: `${need}. Add a step of the kind qa, or remove ${context.step.name}.` };
  await api.call("updatetask", { id: task.id, workflow: fuller.name, after: context.sessionId });
  record.remark(`${need}, so it now follows ${fuller.name}.`);
  return undefined;
}

export const CAPTURE_TARGETS_FORMAT = [
  `Include the line \`capture_targets: …\`, with at most ${MOST_TARGETS} places to photograph before and after the change.`,
  "Each is a page's path, then a CSS selector or a quoted text, as in",
  '`capture_targets: /cart #checkout, /account "Save changes", /pricing`. The change is judged from these pictures alone.',
  "The camera opens the path and neither logs in nor clicks, so name what can be seen at once.",
  "For an element that is to be removed, name the one around it.",
].join(" ");

/** Whether the task changes what is rendered. In a project with nothing to render, none does. */
export function isExperiential(context: StepContext): boolean {
  return webRouteOf(context.project) !== undefined && recall(context, "experiential") === true;
}

/** Sends an experiential task back to Capture until a note says that it has a baseline, or that it will have none. */
export function baselineGate(context: StepContext): Outcome | undefined {
  const { workflow, step, events } = context;
  if (!isExperiential(context) || baselineNote(events)) return undefined;
  const position = workflow.steps.findIndex(({ name }) => name === step.name);
  const capture = workflow.steps.slice(0, position).findLast(({ does }) => does === "captures");
  return capture && { kind: "skipped", reason: "No baseline is recorded yet.", next: capture.name };
}

/** What the latest plan wants photographed. */
export function mappedTargets(context: StepContext): string | null {
  const stored = recall(context, "capture_targets");
  // An older Crew left them only in the report.
  return stored === undefined ? (readMarker(latestReport(context, "map") ?? "", "capture_targets") ?? null) : stored;
}

/**
 * A deployed product can be seen as it was only until the change ships, so the plan's targets get their baseline
 * at once. A preview's can wait for QA, which knows the very commit that the change was made on.
 */
export async function captureMappedTargets(context: StepContext, plan: string): Promise<void> {
  const route = webRouteOf(context.project);
  const targets = readMarker(plan, "capture_targets");
  keepFacts(context, { capture_targets: targets ?? null });
  if (route?.kind !== "deployed" || !targets || !isExperiential(context)) return;
  const shipped = context.history.some((session) => hasFact(session, "landed"));
  const noted = baselineNote(context.events);
  if (shipped || !noted || !isEvent(noted, "baselineCaptured") || baselineIsForeign(context)) return;

  const result = await photograph(context, { kind: "baseline", route, commit: "", targets }).catch(
    (error): CaptureResult => ({ kind: "uncapturable", reason: messageOf(error) }),
  );
  if (result.kind === "captured") noteBaseline(context);
  else context.record.remark(`The plan's targets have no baseline: ${whyNotCaptured(result)}`);
}

export function noteBaseline(context: StepContext): string {
  const { type, message } = stateEvent("baselineCaptured", captureRefs(context, "baseline").join(" "));
  context.record.event(type, message);
  return message;
}

/** The latest note that says that the baseline was captured, or that there is none. */
export function baselineNote(events: readonly TaskEvent[]): TaskEvent | undefined {
  return eventsNamed(events, "baselineCaptured", "baselineNone").at(-1);
}

interface CaptureRequest {
  kind: CaptureKind;
  route: WebRoute;
  commit: string;
  /** Map's list, or null to go by the task's own words. */
  targets: string | null;
  alignWith?: CaptureRecord;
}

export type CaptureResult =
  { kind: "captured"; record: CaptureRecord } | { kind: "uncapturable"; reason: string } | Outcome;

export function planFor({ task }: StepContext, targets: string | null) {
  return capturePlan(targets ?? undefined, `${task.title}. ${task.description}`);
}

/** Fills the task's `baseline/` or `postchange/` from a product that nobody has used yet. */
export function photograph(
  context: StepContext,
  { kind, route, commit, targets, alignWith }: CaptureRequest,
): Promise<CaptureResult> {
  return withWebProduct(context, route, commit, async ({ browser, guard }): Promise<CaptureResult> => {
    try {
      const record = await capture(browser, {
        ...{ guard, kind, alignWith },
        plan: planFor(context, targets),
        folder: join(context.evidenceDir, kind),
        origin: { source: route.kind === "deployed" ? route.url : commit, targets },
        mask: context.mask,
      });
      return { kind: "captured", record };
    } catch (error) {
      if (!(error instanceof CaptureError) || context.signal.aborted) throw error;
      return { kind: "uncapturable", reason: error.message };
    }
  });
}

export function whyNotCaptured(result: Exclude<CaptureResult, { kind: "captured" }>): string {
  return "reason" in result ? result.reason : `the capture ended as ${result.kind}`;
}

function captureRefs({ evidenceDir }: StepContext, kind: CaptureKind): string[] {
  return [...listCaptures(evidenceDir, kind).values()];
}

export function baselineRecord({ evidenceDir }: StepContext): CaptureRecord | undefined {
  return readCaptureRecord(join(evidenceDir, "baseline"));
}

/** Pictures that someone else has put in `baseline/` are never replaced. */
export function baselineIsForeign(context: StepContext): boolean {
  return captureRefs(context, "baseline").length > 0 && !baselineRecord(context);
}
