import { preparation } from "../../api/plan.js";
import type { StepKind } from "../../step-kit/context.js";
import { plural } from "../../system/text.js";
import { keepFacts, recall } from "../../task/history.js";
import { discoverySufficient, returnToStep, showStage } from "./guards.js";
import { ask } from "./state.js";

/** Quick or Plan. Discovery recommends, and only an answer, the task or the project's policy chooses. */
export const profileChoice: StepKind = {
  async perform(context) {
    const { record, history } = context;
    const discovered = discoverySufficient(context);
    if (discovered.kind === "unmet") return returnToStep(context, discovered);
    await showStage(context, "awaiting_profile_choice");
    const { choice, intake, findings } = discovered;
    if (choice && recall(context, "profile") === choice.profile) {
      return { kind: "skipped", reason: `The profile is still ${choice.profile}.` };
    }

    const { profile, reason } = findings.recommendation;
    const found = `${intake.objective}\nRisk: ${intake.risk}. Discovery found ${plural(findings.evidence.length, "fact")}.`;
    const advice = `Recommended: ${profile}. ${reason}`;
    if (!history.some(({ request }) => request?.id.startsWith("profile:"))) {
      record.event("shape.checkpoint", `${found}\n${advice}`);
    }
    if (choice) {
      const notes = `The profile is ${choice.profile}, chosen by ${choice.by}.`;
      keepFacts(context, { profile: choice.profile });
      record.event("profile.choice_recorded", notes);
      return { kind: "completed", notes };
    }
    record.event("profile.choice_requested", advice);
    const difference = "Both are approved and assured alike. Plan also writes the plan to a file that you can edit.";
    const message = `Quick or Plan? ${found}\n${advice}\n${difference}`;
    return ask(context, "profile", { message, options: preparation.options, digest: null });
  },
};
