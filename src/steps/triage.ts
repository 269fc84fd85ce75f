import type { Outcome, StepContext, StepKind } from "../step-kit/context.js";
import { bullets, composePrompt, section } from "../step-kit/prompt.js";
import { readWord } from "../step-kit/report.js";
import { readLast } from "../step-kit/restore.js";
import { inheritCandidate, inWorktree } from "../step-kit/worktree.js";
import { keepFacts } from "../task/history.js";
import { DEFAULT_WORKFLOW, type Workflow, workflowOf } from "../workflow/definition.js";
import { webRouteOf } from "./qa/product.js";

const EXPERIENTIAL_FORMAT =
  "Include the line `experiential: yes` if the task changes anything that a user sees rendered on a page " +
  "(layout, colour, copy, icons), and otherwise `experiential: no`.";

/** Sizes a task up, and chooses the workflow of one that has none. */
export const triage: StepKind = {
  async perform(context) {
    const candidate = await inheritCandidate(context);
    if (candidate.kind !== "opened") return candidate;
    const routable = context.catalog.workflows.filter(({ steps }) => steps[0]?.does === "routes");
    const choices = context.task.workflow === null ? routable : [];
    const prompt = composePrompt(context, {
      sections: [section("Workflows", bullets(choices.map(({ name, description }) => `\`${name}\`: ${description}`)))],
      format: [
        ...(choices.length > 0 ? ["Include the line `workflow: <name>`, naming one of the workflows above."] : []),
        ...(webRouteOf(context.project) ? [EXPERIENTIAL_FORMAT] : []),
      ],
    });
    const outcome = await readLast(context, candidate, async () => {
      const reply = await context.agent.call({ ...inWorktree(candidate.worktree, "read"), prompt });
      return reply.kind === "replied" ? { kind: "completed", notes: reply.report } : reply;
    });
    if (outcome.kind !== "completed") return outcome;
    keepFacts(context, { experiential: readWord(outcome.notes, "experiential") === "yes" });
    return context.task.workflow === null ? route(context, outcome.notes, choices) : outcome;
  },
};

async function route(context: StepContext, notes: string, choices: Workflow[]): Promise<Outcome> {
  const { task } = await context.api.call("gettask", { id: context.task.id });
  if (task.workflow !== null) {
    context.record.remark(`The task was given the workflow ${task.workflow} meanwhile, and keeps it.`);
    const [first, second] = workflowOf(context.catalog, task)?.steps ?? [];
    return { kind: "completed", notes, next: (first?.does === "routes" ? second : first)?.name };
  }
  const named = readWord(notes, "workflow") ?? DEFAULT_WORKFLOW;
  const chosen = choices.find(({ name }) => name === named) ?? context.workflow;
  if (chosen.name !== named) context.record.remark(`"${named}" is no workflow to route to, so ${chosen.name} is used.`);
  await context.api.call("updatetask", { id: context.task.id, workflow: chosen.name, after: context.sessionId });
  // The chosen workflow may call its own first step something else.
  return { kind: "completed", notes, next: chosen.steps[1]?.name };
}
