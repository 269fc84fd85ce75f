import { eventsNamed } from "../api/events.js";
import { hasFact } from "../api/facts.js";
import type { Session } from "../api/session.js";
import type { TaskEvent } from "../api/task.js";
import { findStep, type Step, stepAfter, type Workflow } from "./definition.js";

// Which agent gets a person's advice. Every prompt holds all of it, so the question is only whether an agent runs.

/** The step that a task runs or will run next. `latest` is the last session of its present run. */
export function standingStep(workflow: Workflow, latest: Session | undefined): Step | undefined {
  if (!latest) return workflow.steps[0];
  if (latest.status === "rejected") return findStep(workflow, workflow.reworkTarget ?? latest.step);
  if (latest.status !== "completed") return findStep(workflow, latest.step);
  return latest.next === null ? stepAfter(workflow, latest.step) : findStep(workflow, latest.next);
}

/** The steps from this one on, as far as the landing if that is still ahead. */
export function stepsAhead({ steps }: Workflow, from: Step): Step[] {
  const ahead = steps.slice(steps.findIndex(({ name }) => name === from.name));
  const landing = ahead.findIndex(({ does }) => does === "lands");
  return landing < 0 ? ahead : ahead.slice(0, landing + 1);
}

/** The rework step, if from `step` the work would land with no further agent. */
export function reworkForAdvice(workflow: Workflow, step: Step): Step | undefined {
  const ahead = stepsAhead(workflow, step);
  const landsUnheard = ahead.at(-1)?.does === "lands" && ahead.every(({ role }) => role === null);
  const rework = findStep(workflow, workflow.reworkTarget);
  return landsUnheard && rework?.role ? rework : undefined;
}

/** Whether Crew has said that an agent will get some advice, and none has been called since. */
export function owesAdvice({
  history,
  events,
}: {
  history: readonly Session[];
  events: readonly TaskEvent[];
}): boolean {
  const calledAt = history.findLast((session) => hasFact(session, "call_in_hand"))?.started_at ?? "";
  return eventsNamed(events, "adviceOwed").some(({ created_at }) => created_at > calledAt);
}
