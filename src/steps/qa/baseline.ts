import { eventsNamed, isEvent, stateEvent } from "../../api/events.js";
import { hasFact } from "../../api/facts.js";
import type { TaskEvent } from "../../api/task.js";
import { MOST_TARGETS } from "../../browser/capture-plan.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { readMarker } from "../../step-kit/report.js";
import { messageOf } from "../../system/errors.js";
import { latestReport, recall } from "../../task/history.js";
import { baselineIsForeign, type CaptureResult, captureRefs, photograph, whyNotCaptured } from "./photograph.js";
import { webRouteOf } from "./product.js";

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
  return readMarker(latestReport(context, "map") ?? "", "capture_targets") ?? null;
}

/**
 * A deployed product can be seen as it was only until the change ships, so the plan's targets get their baseline
 * at once. A preview's can wait for QA, which knows the very commit that the change was made on.
 */
export async function captureMappedTargets(context: StepContext, plan: string): Promise<void> {
  const route = webRouteOf(context.project);
  const targets = readMarker(plan, "capture_targets");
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
