// Whether a task holds work that has not landed. The board's guard, the tick and the worker all ask here.
import { allFacts, type FactName, factOf, hasFact } from "../api/facts.js";
import type { Session } from "../api/session.js";
import { isCurrent } from "../api/steering.js";
import type { Task } from "../api/task.js";
import { shortId } from "../system/text.js";
import { findStep, type Step, type Workflow } from "./definition.js";

/** On a session with no `unlanded`, such as an older Crew's, each of these shows that its step had begun to write. */
const SIGNS_OF_WRITING: readonly FactName[] = ["start_tree", "start_commit", "writing", "documents", "conflict"];

export function canWrite({ access, does }: Step): boolean {
  return access === "write" || does === "writes";
}

export function landingStep({ steps }: Workflow): Step | undefined {
  return steps.find(({ does }) => does === "lands");
}

/**
 * The first session of those whose work has not landed. Given the `workflow`, it also counts each session of an older
 * Crew that could have written, or that reviewed what a person may have written.
 */
export function firstWriter(history: readonly Session[], workflow?: Workflow): Session | undefined {
  const settled = history.findLastIndex((one) => hasFact(one, "landed") || factOf(one, "unlanded") === false);
  return history.slice(settled + 1).find((session) => {
    if (hasFact(session, "unlanded")) return true;
    if (session.skipped) return false;
    if (SIGNS_OF_WRITING.some((name) => hasFact(session, name))) return true;
    const step = workflow && !hasFact(session, "pin") && findStep(workflow, session.step);
    return step ? canWrite(step) || hasFact(session, "built") : false;
  });
}

export interface UnlandedWork {
  /** False only if no workflow that the task has had since it wrote the work has a step that lands. */
  mustLand: boolean;
  /** Where the work is once the task is done. */
  place: string;
}

export function unlandedWork(
  task: Pick<Task, "id" | "restarted_at">,
  sessions: readonly Session[],
): UnlandedWork | undefined {
  const history = sessions.filter((session) => isCurrent(task, session));
  const writer = firstWriter(history);
  if (!writer) return undefined;
  const pins = allFacts(history.slice(history.indexOf(writer)), "pin");
  const see = `See it with: crew worktree rescued ${shortId(task.id)}`;
  return {
    mustLand: pins.length === 0 || pins.some(({ lands }) => lands),
    place: `When its worktree is removed, that work is kept under refs/crew/rescue/${task.id}/. ${see}`,
  };
}

/** Why Crew may not close the task, with the ways out. Undefined if it may. */
export function whyNotDone(
  task: Pick<Task, "id" | "restarted_at">,
  sessions: readonly Session[],
  workflow?: Workflow,
): string | undefined {
  if (!unlandedWork(task, sessions)?.mustLand) return undefined;
  const id = shortId(task.id);
  const step = workflow ? landingStep(workflow)?.name : "STEP";
  const land = step ? `crew retry ${id} --at ${step}` : `crew edit ${id} --workflow NAME, and retry it`;
  const ways = `Land it: ${land}. Or drop it: crew cancel ${id}. Or close it as it is: crew done ${id}`;
  return `The task holds work that has not landed, so it is not done. ${ways}`;
}
