import { describeRed, isChecked, runChecks, waitIfTargetIsRed } from "../../step-kit/checks.js";
import { unreadyOutcome } from "../../step-kit/worktree.js";
import type { LandingGate } from "./gate.js";

/** The project's checks pass in a throwaway checkout of the merged commit, unless a receipt says that they have. */
export const checksGate: LandingGate = {
  async onMerged(context, merged) {
    if (isChecked(context, merged)) return null;
    const run = await context.repository.withCheckout(context.task.id, merged.commit, (cwd) =>
      runChecks(context, merged, cwd),
    );
    if (run.kind !== "done") return unreadyOutcome(context, run);
    const red = run.value;
    if (!red) return null;
    return {
      kind: "fault",
      cause: "the work fails a check",
      summary: red.summary,
      details: describeRed(red),
      excuse: (later) => waitIfTargetIsRed(later, red, merged.base),
    };
  },
};
