import { eventsNamed, stateEvent } from "../../api/events.js";
import type { StepContext, StepKind } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { CrewError } from "../../system/errors.js";
import type { Workflow } from "../../workflow/definition.js";
import { baselineNote, isExperiential, mappedTargets, noteBaseline } from "./baseline.js";
import { type CaptureResult, photograph, whyNotCaptured } from "./photograph.js";
import { type WebRoute, webRouteOf } from "./product.js";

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
