import { checkCommit, describeRed, waitIfTargetIsRed } from "../../step-kit/checks.js";
import type { LandingGate } from "./gate.js";

/** The project's checks pass in a clean checkout of the merged commit, unless a receipt says that they have. */
export const checksGate: LandingGate = {
  async onMerged(context, merged) {
    const red = await checkCommit(context, merged);
    if (red?.kind !== "red") return red;
    return {
      kind: "fault",
      cause: "the work fails a check",
      summary: red.summary,
      details: describeRed(red),
      excuse: (later) => waitIfTargetIsRed(later, merged.base, red),
    };
  },
};
