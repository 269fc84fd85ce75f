import type { Landing } from "../worktree/contract.js";

export type Obstacle = Extract<Landing<never>, { kind: "obstructed" | "unreachable" | "refused" }>;

/** How an attempt to move the target ended. `overtaken`: it is no longer where the commit was built. */
export type MoveResult = { kind: "arrived" } | { kind: "overtaken" } | Obstacle;
