import { z } from "zod";
import type { Project } from "../api/project.js";
import type { Session } from "../api/session.js";
import type { Task } from "../api/task.js";
import { digest } from "../system/digest.js";
import { waitOf } from "../workflow/waits.js";
import { landingsOf, recall, sinceLanding } from "./history.js";

/** The event that `crew landed` logs. Its message is the commit. */
export const SAID_LANDED_EVENT = "said_landed";

/** Where a delivery stands. Every session that works on it keeps this under `delivery`, so a tick has it too. */
export const deliverySchema = z.object({
  branch: z.string(),
  head: z.string().nullable(),
  /** Set before the first push, so that with null nothing can be on the remote. */
  base: z.string().nullable(),
  /** When `head` last changed. */
  moved_at: z.number(),
  pull: z.object({ number: z.int(), url: z.string() }).nullable(),
  /** The remarks that have gone back to the builder. */
  heard: z.array(z.string()),
  /** The session that sent the work back, and the head then, until the pull request has been told what came of it. */
  unanswered: z.object({ session: z.string(), head: z.string().nullable() }).nullable(),
});

export type Delivery = z.output<typeof deliverySchema>;

export function deliversBranch({ delivery }: Pick<Project, "delivery">): boolean {
  return delivery === "pr" || delivery === "branch";
}

/** Work that is out for review stays so when the project turns to landing directly, or it would pass its reviewers by. */
export function withBegunDelivery(project: Project, history: readonly Session[]): Project {
  if (deliversBranch(project)) return project;
  const since = sinceLanding(history);
  if (recall(since, "delivery", deliverySchema)?.pull) return { ...project, delivery: "pr" };
  const waited = since.map(waitOf).some((wait) => wait?.kind === "delivery" && wait.seen !== null);
  return waited ? { ...project, delivery: "branch" } : project;
}

/** A task that lands again, after QA or a restart, does so from a new branch: its first pull request is merged. */
export function deliveryOf(task: Task, history: readonly Session[]): Delivery {
  const recorded = recall(
    sinceLanding(history).filter((session) => !diedSendingBack(session)),
    "delivery",
    deliverySchema,
  );
  if (recorded) return recorded;
  const landings = landingsOf(history).length;
  const suffix = landings === 0 && !task.restarted_at ? "" : `-${digest([task.restarted_at, landings]).slice(0, 6)}`;
  const branch = `task/${task.id}${suffix}`;
  return { branch, head: null, base: null, moved_at: 0, pull: null, heard: [], unanswered: null };
}

/** What such a session heard never reached the builder. */
function diedSendingBack({ id, status, data }: Session): boolean {
  const sentBack = deliverySchema.safeParse(data.delivery).data?.unanswered?.session === id;
  return sentBack && status !== "completed" && status !== "rejected";
}

/** A task that came from an issue names it in its `dedupe_key`. */
export function issueKey({ number, id }: { number: number; id: string }): string {
  return `issue:${number}:${id}`;
}

export function issueOf({ dedupe_key }: Pick<Task, "dedupe_key">): { number: number; id: string } | undefined {
  const [, number, id] = /^issue:(\d+):(.+)$/.exec(dedupe_key ?? "") ?? [];
  return id ? { number: Number(number), id } : undefined;
}
