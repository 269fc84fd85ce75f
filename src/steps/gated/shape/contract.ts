import type { Contract } from "../../../api/plan.js";
import { graphProblems, unknownIds } from "./graph.js";

/** The deterministic half of `contract_complete`: empty when graph, coverage and risk controls are all in order. */
export function contractProblems(contract: Contract): string[] {
  const { success, criteria, tasks, evidence, assurance, scope } = contract;
  const { operations } = assurance;
  const ids = (items: readonly { id: string }[]) => items.map(({ id }) => id);
  const uncovered = (by: readonly { criteria: string[] }[]) =>
    ids(criteria).filter((id) => !by.some((item) => item.criteria.includes(id)));
  const unmet = ids(success).filter((id) => !criteria.some(({ meets }) => meets.includes(id)));
  const mapped = [
    ...tasks.map((task) => ({ ...task, name: `task ${task.id}` })),
    ...operations.map((operation) => ({ ...operation, name: `operation ${operation.id}` })),
  ];
  return [
    ...graphProblems(
      "criterion",
      criteria.map(({ id }) => ({ id, after: [] })),
    ),
    ...graphProblems("task", tasks),
    ...graphProblems("operation", operations),
    ...criteria.flatMap(({ id, meets }) => unknownIds(`criterion ${id}`, "success item", meets, ids(success))),
    ...tasks.flatMap((task) => unknownIds(`task ${task.id}`, "evidence", task.evidence, ids(evidence))),
    ...mapped.flatMap((item) => unknownIds(item.name, "criterion", item.criteria, ids(criteria))),
    ...mapped.filter((item) => item.criteria.length === 0).map(({ name }) => `${name} serves no criterion`),
    ...unmet.map((id) => `no criterion meets the success item ${id}`),
    ...uncovered(tasks).map((id) => `no task serves criterion ${id}`),
    ...uncovered(operations).map((id) => `no operation validates criterion ${id}`),
    ...operationProblems(contract),
    ...scope.filter(leavesRepository).map((pattern) => `the scope ${pattern} is no relative path in the repository`),
    ...(contract.risk !== "low" && contract.risks.length === 0 ? [`a ${contract.risk} risk needs a control`] : []),
  ];
}

function operationProblems({ assurance: { operations, policy } }: Contract): string[] {
  const observations = operations.filter(({ kind }) => kind === "observation").map(({ id }) => id);
  return operations.flatMap(({ id, kind, action, after }) => {
    if (kind === "checks" && policy.checks.length === 0) return `operation ${id} relies on checks, and there are none`;
    if (kind !== "checks" && action.trim() === "") return `operation ${id} has no action`;
    const waits = kind !== "observation" && after.some((other) => observations.includes(other));
    return waits ? `operation ${id} comes after an observation, and those come last` : [];
  });
}

function leavesRepository(pattern: string): boolean {
  return pattern.startsWith("/") || pattern.split("/").includes("..");
}
