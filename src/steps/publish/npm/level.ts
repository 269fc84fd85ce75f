import { allFacts, hasFact } from "../../../api/facts.js";
import type { Session } from "../../../api/session.js";
import type { StepContext } from "../../../step-kit/context.js";
import { landingsOf, sessionsAfter } from "../../../task/history.js";
import { workflowOf } from "../../../workflow/catalog.js";
import { findStep } from "../../../workflow/definition.js";
import { greatestLevel, type Level } from "./version.js";

/** The greatest level that the task's builds have asked for since it was last published. */
export function ownLevel({ history, step }: StepContext): Level {
  return greatestLevel(allFacts(unpublished(history, step.name), "release"));
}

/** A release holds all that is on the target, so its level is the greatest of all landed tasks not yet published. */
export async function releaseLevel(context: StepContext): Promise<Level> {
  const { api, project, catalog, task } = context;
  const [{ ready_tasks }, parked] = await Promise.all([
    api.call("getdispatchstate", {}),
    api.call("listtasks", { project: project.id, state: "parked", order: "newest" }),
  ]);
  const arriving = ready_tasks.filter(({ latest_session, ...other }) => {
    const workflow = workflowOf(catalog, other);
    const does = workflow && latest_session && findStep(workflow, latest_session.step)?.does;
    return other.project === project.id && (does === "lands" || does === "publishes");
  });
  const asked: unknown[] = [ownLevel(context)];
  for (const other of [...arriving, ...parked.tasks]) {
    const step = workflowOf(catalog, other)?.steps.find(({ does }) => does === "publishes");
    if (!step || other.id === task.id || other.cancelled_at !== null) continue;
    const sessions = unpublished((await api.call("gettask", { id: other.id })).sessions, step.name);
    if (landingsOf(sessions).some(({ changed }) => changed)) asked.push(...allFacts(sessions, "release"));
  }
  return greatestLevel(asked);
}

function unpublished(sessions: readonly Session[], publishStep: string): Session[] {
  return sessionsAfter(
    sessions,
    (session) => session.step === publishStep && (session.status === "completed" || hasFact(session, "published")),
  );
}
