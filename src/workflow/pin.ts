// A task keeps the workflow and the target branch that it began with. Each session holds the small fact `pin`, which
// the board copies to the next. Only the session that made a pin holds the `definition` that it names.
import { type Fact, factOf, hasFact, latestFact } from "../api/facts.js";
import type { Project } from "../api/project.js";
import type { Session } from "../api/session.js";
import { isCurrent } from "../api/steering.js";
import type { Task } from "../api/task.js";
import { digest } from "../system/digest.js";
import { type Catalog, type Workflow, workflowOf, workflowSchema } from "./definition.js";

type PinnedTask = Pick<Task, "workflow" | "recover_to" | "retry_reset_at" | "restarted_at">;

/** The pin on a task's latest session, unless a person has since retried the task, reopened it or changed its workflow. */
export function pinOf(task: PinnedTask, latest: Session | null | undefined): Fact<"pin"> | undefined {
  const pin = latest ? factOf(latest, "pin") : undefined;
  if (!latest || !pin || task.recover_to !== null) return undefined;
  const isRetried = !isCurrent({ restarted_at: task.retry_reset_at }, latest);
  const isChanged = pin.workflow !== null && pin.workflow !== task.workflow;
  return isRetried || isChanged || !isCurrent(task, latest) ? undefined : pin;
}

/** A tick asks once for each task that has begun. */
const digests = new WeakMap<Workflow, string>();

/** It leaves out a rework budget that comes from the settings, since limits are not pinned. */
export function definitionDigest(workflow: Workflow): string {
  const found =
    digests.get(workflow) ??
    digest({ ...workflow, reworkBudget: workflow.reworkBudgetKey ?? workflow.reworkBudget }).slice(0, 16);
  digests.set(workflow, found);
  return found;
}

/** The digest of the definition that the task has pinned, if the catalog no longer has that definition. */
export function olderDigest(catalog: Catalog, task: PinnedTask, latest: Session | null | undefined) {
  const pinned = pinOf(task, latest)?.digest;
  const current = pinned ? workflowOf(catalog, task) : undefined;
  return pinned && pinned !== (current && definitionDigest(current)) ? pinned : undefined;
}

/** The session that holds the definition with this digest. */
export function definitionHolder(sessions: readonly Session[], wanted: string): Session | undefined {
  return sessions.findLast((session) => hasFact(session, "definition") && factOf(session, "pin")?.digest === wanted);
}

/** The definition that a task runs: the one that it has pinned, or else the catalog's. */
export function pinnedWorkflow(catalog: Catalog, task: PinnedTask, sessions: readonly Session[]): Workflow | undefined {
  const current = workflowOf(catalog, task);
  const older = olderDigest(catalog, task, sessions.at(-1));
  const holder = older && definitionHolder(sessions, older);
  const pinned = holder ? workflowSchema.safeParse(factOf(holder, "definition")).data : undefined;
  // Only the program that defined a workflow has the kinds and the providers for it.
  if (!pinned || (pinned.fromCode && !current?.fromCode)) return current;
  return pinned.reworkBudgetKey && current?.reworkBudgetKey
    ? { ...pinned, reworkBudget: current.reworkBudget }
    : pinned;
}

/** The project with the target branch that these sessions of a task last worked on, unless it names one itself. */
export function withPinnedTarget(project: Project, sessions: readonly Session[]): Project {
  const target_branch = project.target_branch ?? latestFact(sessions, "pin")?.target;
  return target_branch && target_branch !== project.target_branch ? { ...project, target_branch } : project;
}
