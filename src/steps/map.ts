import type { StepKind } from "../step-kit/context.js";
import { composePrompt } from "../step-kit/prompt.js";
import { readLast } from "../step-kit/restore.js";
import { inheritCandidate, inWorktree } from "../step-kit/worktree.js";
import { baselineGate, CAPTURE_TARGETS_FORMAT, captureMappedTargets, isExperiential } from "./qa/capture.js";

/** Reads the repository and writes the plan that later steps are held to. */
export const map: StepKind = {
  async perform(context) {
    const ungated = baselineGate(context);
    if (ungated) return ungated;
    const candidate = await inheritCandidate(context);
    if (candidate.kind !== "opened") return candidate;
    const prompt = composePrompt(context, { format: isExperiential(context) ? [CAPTURE_TARGETS_FORMAT] : [] });
    const outcome = await readLast(context, candidate, async () => {
      const reply = await context.agent.call({ ...inWorktree(candidate.worktree, "read"), prompt });
      if (reply.kind !== "replied") return reply;
      if (reply.report.trim() === "") return { kind: "failed", reason: "The agent returned no plan." };
      return { kind: "completed", notes: reply.report };
    });
    if (outcome.kind === "completed") await captureMappedTargets(context, outcome.notes);
    return outcome;
  },
};
