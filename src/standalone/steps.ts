import type { Home } from "../settings/home.js";
import { CrewError } from "../system/errors.js";
import type { Catalog } from "../workflow/catalog.js";
import { findStep, type Workflow } from "../workflow/definition.js";
import { loadCatalog } from "../workflow/load.js";
import type { SpecKind } from "../workflow/spec-kinds.js";

export const WORKFLOW = "spec";

/** How flags, events and states name the steps, in order. */
export const STEP_IDS = ["architect", "developer", "verify", "reviewer", "archive"] as const;
export type StepId = (typeof STEP_IDS)[number];

const KINDS: Record<StepId, SpecKind> = {
  architect: "architect",
  developer: "develop",
  verify: "verify",
  reviewer: "certify",
  archive: "archive",
};

/** The board's `spec` workflow without its landing, which is the caller's business. */
export function standaloneWorkflow({ workflows }: Catalog): Workflow {
  const workflow = workflows.find(({ name }) => name === WORKFLOW);
  if (!workflow) throw new CrewError(`The ${WORKFLOW} workflow is missing from this installation. Install Crew again.`);
  return { ...workflow, steps: workflow.steps.filter(({ does }) => does !== "lands") };
}

export function loadStandaloneWorkflow(home: Home): Workflow {
  return standaloneWorkflow(loadCatalog(home));
}

export function stepIdOf(workflow: Workflow, name: string | null | undefined): StepId | null {
  return STEP_IDS.find((id) => KINDS[id] === findStep(workflow, name ?? null)?.kind) ?? null;
}

export function stepNameOf({ steps }: Workflow, id: StepId): string {
  return steps.find(({ kind }) => kind === KINDS[id])?.name ?? id;
}
