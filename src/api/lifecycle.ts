import { z } from "zod";

export const GATED_WORKFLOW = "gated";
export const MACRO_PHASES = ["INTAKE", "SHAPE", "GATE", "BUILD", "ASSURE"] as const;

/** With the event `assured`, this receipt proves an assurance. The board takes neither without the other. */
export const ASSURANCE_RECEIPT = "assurance";

/** The statuses that a gated task's steps report, and that a blocked or failed task resumes to. */
const stageStatus = z.enum([
  "new",
  "intaking",
  "discovering",
  "awaiting_shape_decision",
  "awaiting_profile_choice",
  "planning",
  "awaiting_intake_decision",
  "awaiting_approval",
  "executing",
  "assuring",
]);

export const stageSchema = z.object({ status: stageStatus, assured: z.boolean().default(false) });

export const lifecycleSchema = z.object({
  /** A blocked, cancelled or failed task stays at the phase where it stopped. */
  phase: z.enum(MACRO_PHASES),
  status: z.enum([...stageStatus.options, "blocked", "cancelled", "failed"]),
  /** Where a blocked or failed task goes on, and why it stopped. */
  resumeTo: stageStatus.nullable(),
  resumeReason: z.string().nullable(),
  /** The work is assured. The status then stays `assuring`, and delivery shows in the task's own `status`. */
  success: z.boolean(),
});

export type GatedStage = z.output<typeof stageSchema>;
export type Lifecycle = z.output<typeof lifecycleSchema>;

export const PHASE_OF: Record<GatedStage["status"], Lifecycle["phase"]> = {
  new: "INTAKE",
  intaking: "INTAKE",
  awaiting_intake_decision: "INTAKE",
  discovering: "SHAPE",
  awaiting_shape_decision: "SHAPE",
  awaiting_profile_choice: "SHAPE",
  planning: "SHAPE",
  awaiting_approval: "GATE",
  executing: "BUILD",
  assuring: "ASSURE",
};

/** Such as `GATE awaiting_approval`, `ASSURE blocked (resumes to assuring)` or `ASSURE ✓`. */
export function describeLifecycle({ phase, status, resumeTo, success }: Lifecycle): string {
  return success ? `${phase} ✓` : `${phase} ${status}${resumeTo ? ` (resumes to ${resumeTo})` : ""}`;
}
