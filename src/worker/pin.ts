import { latestFact } from "../api/facts.js";
import type { StepContext } from "../step-kit/context.js";
import { keepFacts } from "../task/history.js";
import { definitionDigest, definitionHolder } from "../workflow/pin.js";
import { landingStep } from "../workflow/unlanded.js";

/** Records the workflow and the target branch that the session works with, so that the next one gets the same. */
export async function pinSession(context: StepContext): Promise<void> {
  const { task, project, workflow, history, repository, record, inPlace } = context;
  // A standalone run has frozen its whole request, and has no target branch.
  if (inPlace) return;
  // A step that needs the repository reports what is wrong with it.
  const target = project.target_branch ?? (await repository.target().catch(() => null))?.branch ?? null;
  const before = latestFact(history, "pin")?.target;
  if (before && target && before !== target) record.remark(`The task's target is now ${target}, and was ${before}.`);

  const digest = task.workflow === null ? null : definitionDigest(workflow);
  keepFacts(context, { pin: { workflow: task.workflow, digest, lands: landingStep(workflow) !== undefined, target } });
  if (digest && !definitionHolder(history, digest)) keepFacts(context, { definition: workflow });
}
