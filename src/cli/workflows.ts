import { CrewError } from "../system/errors.js";
import { clip } from "../system/text.js";
import { DEFAULT_WORKFLOW } from "../workflow/definition.js";
import type { CommandContext } from "./context.js";

/** A workflow as the machine that does the work has it. Null names that of a task that has none yet. */
export async function findWorkflow(context: CommandContext, name: string | null) {
  const { workflows } = await context.ask("listworkflows", {});
  const found = workflows.find((workflow) => workflow.name === (name ?? DEFAULT_WORKFLOW));
  if (found) return found;
  const names = workflows.map((workflow) => workflow.name).join(", ");
  throw new CrewError(`There is no workflow called "${clip(name ?? "", 80)}". The workflows are: ${names}.`);
}

/** A step's name as its workflow spells it. */
export async function findStepName(context: CommandContext, workflow: string | null, given: string): Promise<string> {
  const { name, steps } = await findWorkflow(context, workflow);
  const step = steps.find((one) => one === given) ?? steps.find((one) => one.toLowerCase() === given.toLowerCase());
  if (step) return step;
  throw new CrewError(
    `The workflow ${name} has no step called "${clip(given, 80)}". Its steps are: ${steps.join(", ")}.`,
  );
}
