import type { Upstream } from "../git/branches.js";
import type { Landing, Merged } from "./contract.js";

export type Unreachable = { kind: "unreachable"; reason: string };
type Refused = { kind: "refused"; reason: string };
type Conflicted = Extract<Landing<never>, { kind: "conflict" }>;

/** A task's branch on the remote. */
export interface RemoteBranch {
  branch: string;
  /** Its tip when Crew last pushed it or took it in. Null before the first push. */
  head: string | null;
  /** The target's tip at that push. */
  base: string | null;
}

export type CaughtUp =
  /** The remote holds no work that the task's branch lacks. `head` is null if it has no such branch. */
  | { kind: "level"; head: string | null; unpushed: boolean }
  /** Somebody's commits, up to `head`, are now on the task's branch, whose tip is `commit`. */
  | { kind: "taken"; head: string; commit: string; conflicts: string[] }
  | Unreachable;

/**
 * What merging the task's branch into the target, as last fetched, would give. A `rewritten` target lacks commits
 * that the branch began from: they are left out here, and a merge by anybody else would bring them in.
 */
export type TrialMerge =
  | ({ kind: "merges"; tip: string; rewritten: boolean } & Merged)
  | { kind: "empty"; commit: string }
  | Conflicted
  | Refused;

/** Where a change is on the target. A rebase or a fast-forward spreads it over the `earlier` commits too. */
export type Arrived = { kind: "arrived"; commit: string; earlier: string[] };
export type BranchStatus = Arrived | { kind: "absent" } | Unreachable;

/** Landing by way of a branch on the remote, which somebody else merges. Nothing is ever pushed by force. */
export interface BranchDelivery {
  /** The target on the remote. Where landing is local, its namesake there, with `followed` false. */
  upstream(): Promise<(Upstream & { followed: boolean }) | null>;
  /** Fetches, and takes in what others pushed. Mere merges of the target are left out unless `all` is set. */
  catchUp(taskId: string, remote: RemoteBranch, options?: { all?: boolean }): Promise<CaughtUp>;
  /** Whether the branch holds commits that the target had at `base` and has since lost. Both are as last fetched. */
  holdsDropped(remote: RemoteBranch): Promise<boolean>;
  /** A conflict is committed on the task's branch, as in any landing. */
  tryMerge(taskId: string): Promise<TrialMerge>;
  push(taskId: string, commit: string, branch: string): Promise<{ kind: "pushed" } | Refused | Unreachable>;
  /** Looks for the branch's change on the target, however it was merged. */
  find(remote: RemoteBranch): Promise<BranchStatus>;
  /** Confirms that `commit`, said to have landed the branch, is on the target. */
  confirm(remote: RemoteBranch, commit: string): Promise<BranchStatus>;
  /** Tells cleanup that the branch's pushed work is in `commit`, and needs no rescue. */
  settle(taskId: string, remote: RemoteBranch, commit: string): Promise<void>;
}
