import { latestFact } from "../../../api/facts.js";
import { planCard, planMarkdown } from "../../../api/plan-views.js";
import { isCurrent } from "../../../api/steering.js";
import { approvalCurrent } from "../../../steps/gated/guards.js";
import { CrewError } from "../../../system/errors.js";
import { shortId } from "../../../system/text.js";
import type { CommandContext } from "../../context.js";
import { findProject, findTask } from "../../lookup.js";
import { note, print, printJson } from "../../output/output.js";

export async function showPlan(context: CommandContext, given: string, { json }: { json?: boolean }): Promise<void> {
  const api = await context.api();
  const { task, sessions } = await findTask(api, given);
  const history = sessions.filter((session) => isCurrent(task, session));
  const plan = latestFact(history, "plan");
  if (!plan) {
    const why = task.lifecycle
      ? `It has not come that far: crew why ${shortId(task.id)}`
      : "Only a gated task has one.";
    throw new CrewError(`Task ${shortId(task.id)} has no plan. ${why}`);
  }
  if (json) return printJson({ ...plan, card: planCard(plan) });
  print(planMarkdown(plan), planCard(plan));
  if (task.state === "done") return;
  const standing = approvalCurrent({ task, history, project: await findProject(api, task.project) });
  note(standing.kind === "met" ? "This plan is approved." : standing.reason);
}
