import { factOf } from "../../api/facts.js";
import { GATED_WORKFLOW, type GatedStage, type Lifecycle, PHASE_OF } from "../../api/lifecycle.js";
import type { TaskEntry } from "./tasks.js";

/** What a gated task's steps last reported, and the status that its timeline last announced. */
export interface StoredStage extends GatedStage {
  announced: Lifecycle["status"];
}

export const NEW_STAGE: StoredStage = { status: "new", assured: false, announced: "new" };

/** A workflow of another name is known to be gated once one of its steps has reported a stage. */
export function stageOf({ task, stage }: Pick<TaskEntry, "task" | "stage">): StoredStage | undefined {
  return stage ?? (task.workflow === GATED_WORKFLOW ? NEW_STAGE : undefined);
}

export function lifecycleOf(entry: TaskEntry): Lifecycle | null {
  const stage = stageOf(entry);
  if (!stage) return null;
  const { status } = stage;
  const assured = stage.assured || entry.task.state === "done";
  const going = { phase: PHASE_OF[status], status, resumeTo: null, resumeReason: null, success: assured };
  if (assured) return going;
  if (entry.task.cancelled_at) return { ...going, status: "cancelled" };
  const stop = stopOf(entry, stage);
  return stop ? { ...going, ...stop, resumeTo: status } : going;
}

function stopOf(entry: TaskEntry, stage: GatedStage): Pick<Lifecycle, "status" | "resumeReason"> | undefined {
  const { task, latest } = entry;
  if (task.pending && stage.status.startsWith("awaiting_")) return undefined;
  if (task.state === "parked") {
    // A session that a person's hold cut short has failed too, but has no reason of its own.
    const failed = !task.pending && (latest?.status === "rejected" || latest?.failure_reason);
    return { status: failed ? "failed" : "blocked", resumeReason: task.park_reason };
  }
  if (latest?.status === "running") return undefined;
  if (entry.blocked) return { status: "blocked", resumeReason: "It depends on tasks that are not done." };
  const wait = latest?.status === "paused" ? factOf(latest, "wait_reason") : undefined;
  return wait !== undefined ? { status: "blocked", resumeReason: wait } : undefined;
}
