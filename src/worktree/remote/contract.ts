import type { Work } from "../../api/facts.js";
import type { Change } from "../../git/objects.js";
import type { Unreachable } from "../branch-delivery.js";

export type Turn = NonNullable<Work["turn"]> & { taskId: string };
export type RemoteFailure = Unreachable | { kind: "refused"; reason: string };

/** A ref that Crew keeps on the remote: a task's commits, or a session's permission to land. */
export type RemoteRef = { ref: string; taskId: string } & (
  | { kind: "work"; commit: string }
  | { kind: "permit"; sessionId: string }
);

/** Commits are `unclaimed` when their task is over and they are no part of what it landed. */
export type RefVerdict = "needed" | "spent" | "unclaimed";

/** How a task's work passes from one machine to the next. The caller of the first five holds the task's lock. */
export interface SharedWork {
  /** Describes the worktree as it stands, or gives null if the task has none. */
  pack(taskId: string): Promise<Work | null>;
  /** Pushes the work's commits and the task's rescues, but for those refs that are in `sent`. It adds to `sent`. */
  send(taskId: string, work: Work | null, sent: Set<string>): Promise<RemoteFailure | null>;
  /** Brings the target up to date, and gives a task that has no worktree this work. */
  receive(taskId: string, work: Work | null, sent: Set<string>): Promise<RemoteFailure | null>;
  /** Removes the worktree, and rescues its files unless they are one of the `known` trees. Returns why it could not. */
  release(taskId: string, known: readonly string[]): Promise<string | null>;
  /** Deletes this clone's copy of the rescues in `sent`, so that one that a person deletes from the remote stays so. */
  forget(taskId: string, sent: ReadonlySet<string>): Promise<void>;
  /** Brings the work's commits, and makes no worktree. */
  fetch(taskId: string, work: Work): Promise<RemoteFailure | null>;
  /** What the work changes. */
  inspect(taskId: string, work: Work): Promise<Change>;
  /** Deletes the refs that are no longer needed. Once its permit is gone, a session can no longer land. */
  prune(judge: (ref: RemoteRef) => RefVerdict | Promise<RefVerdict>): Promise<RemoteFailure | null>;
  /** Brings the clone's own files, which only Crew reads, up to the target. */
  refresh(): Promise<void>;
}
