import { type Fact, factOf, latestFact } from "../api/facts.js";
import type { Project } from "../api/project.js";
import type { Session } from "../api/session.js";
import type { Task } from "../api/task.js";
import { digest } from "../system/digest.js";
import { waitOf } from "../workflow/waits.js";
import { landingsOf, sinceLanding } from "./history.js";

export type Delivery = Fact<"delivery">;

export function deliversBranch({ delivery }: Pick<Project, "delivery">): boolean {
  return delivery === "pr" || delivery === "branch";
}

/** Work that is out for review keeps its delivery when the project changes to landing directly, so as not to skip it. */
export function withBegunDelivery(project: Project, history: readonly Session[]): Project {
  if (deliversBranch(project)) return project;
  const since = sinceLanding(history);
  if (latestFact(since, "delivery")?.pull) return { ...project, delivery: "pr" };
  const waited = since.map(waitOf).some((wait) => wait?.kind === "delivery" && wait.seen !== null);
  return waited ? { ...project, delivery: "branch" } : project;
}

/** The task's delivery since it last landed, if one has begun. */
export function recordedDelivery(history: readonly Session[]): Delivery | undefined {
  return latestFact(
    sinceLanding(history).filter((session) => !diedSendingBack(session)),
    "delivery",
  );
}

/**
 * A delivery that has not begun, for a task whose own branch is `own`. A task that lands again, after QA or a restart,
 * does so from a new branch: its first pull request is merged.
 */
export function newDelivery(task: Task, history: readonly Session[], own: string): Delivery {
  const landings = landingsOf(history).length;
  const suffix = landings === 0 && !task.restarted_at ? "" : `-${digest([task.restarted_at, landings]).slice(0, 6)}`;
  return { branch: own + suffix, head: null, base: null, moved_at: 0, pull: null, heard: [], unanswered: null };
}

/** Such a session marked remarks as passed on, but died before the builder got them. So its record is ignored. */
function diedSendingBack(session: Session): boolean {
  const sentBack = factOf(session, "delivery")?.unanswered?.session === session.id;
  return sentBack && session.status !== "completed" && session.status !== "rejected";
}
