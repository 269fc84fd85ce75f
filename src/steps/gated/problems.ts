import type { Findings, OpenQuestion } from "../../api/gated-facts.js";
import type { Contract } from "../../api/plan.js";

interface Node {
  id: string;
  after: readonly string[];
}

/** The nodes, each after those that it depends on. One that is in a cycle, or names an unknown node, is left out. */
export function inOrder<T extends Node>(nodes: readonly T[]): T[] {
  const placed = new Map<string, T>();
  for (let before = -1; placed.size > before; ) {
    before = placed.size;
    for (const node of nodes) if (node.after.every((id) => placed.has(id))) placed.set(node.id, node);
  }
  return [...placed.values()];
}

export function idsOf(items: readonly { id: string }[]): string[] {
  return items.map(({ id }) => id);
}

export function repeatedIds(noun: string, items: readonly { id: string }[]): string[] {
  const repeated = idsOf(items).filter((id, index, ids) => ids.indexOf(id) !== index);
  return repeated.map((id) => `the ${noun} id ${id} is used twice`);
}

/** Why the nodes are no directed acyclic graph. */
export function graphProblems(noun: string, nodes: readonly Node[]): string[] {
  const ids = idsOf(nodes);
  const unknown = nodes.flatMap(({ id, after }) => unknownIds(`${noun} ${id}`, noun, after, ids));
  const problems = [...repeatedIds(noun, nodes), ...unknown];
  const ordered = inOrder(nodes);
  if (problems.length > 0 || ordered.length === nodes.length) return problems;
  const stuck = nodes.filter((node) => !ordered.includes(node)).map(({ id }) => id);
  return [`the ${noun} graph has a cycle among ${stuck.join(", ")}`];
}

export function unknownIds(owner: string, noun: string, named: readonly string[], known: readonly string[]): string[] {
  return named.filter((id) => !known.includes(id)).map((id) => `${owner} names the unknown ${noun} ${id}`);
}

/** The roots, and all that depends on them however remotely. */
export function withDependants(nodes: readonly Node[], roots: readonly string[]): Set<string> {
  const reached = new Set(roots);
  for (const { id, after } of inOrder(nodes)) if (after.some((other) => reached.has(other))) reached.add(id);
  return reached;
}

export function evidenceGraph({ evidence }: Pick<Findings, "evidence">): Node[] {
  return evidence.map(({ id, rests_on }) => ({ id, after: rests_on }));
}

export function isSettled({ status }: OpenQuestion): boolean {
  return status === "resolved" || status === "dropped";
}

/** What is wrong with the findings however far Discovery has come. */
export function structureProblems(findings: Pick<Findings, "targets" | "evidence">): string[] {
  const { targets, evidence } = findings;
  const ids = targets.map(({ id }) => id);
  const bare = targets.filter(({ id, status }) => status === "resolved" && !evidence.some((e) => e.target === id));
  const early = targets.filter(
    ({ status, after }) => status === "resolved" && targets.some((t) => after.includes(t.id) && t.status === "open"),
  );
  return [
    ...graphProblems("target", targets),
    ...graphProblems("evidence", evidenceGraph(findings)),
    ...evidence.flatMap(({ id, target }) => unknownIds(`evidence ${id}`, "target", [target], ids)),
    ...bare.map(({ id }) => `target ${id} is resolved and has no evidence`),
    ...early.map(({ id }) => `target ${id} is resolved while one that it comes after is open`),
  ];
}

/** The deterministic half of `discovery_sufficient`: empty when the findings can carry a plan. */
export function findingsProblems(findings: Findings): string[] {
  return [
    ...findings.targets.filter((target) => !isSettled(target)).map(({ id, status }) => `target ${id} is ${status}`),
    ...findings.evidence.filter(({ stale }) => stale).map(({ id }) => `evidence ${id} is stale`),
    ...(findings.evidence.length === 0 ? ["there is no evidence"] : []),
    ...structureProblems(findings),
  ];
}

export function withStatus(findings: Findings, ids: ReadonlySet<string>, status: OpenQuestion["status"]): Findings {
  return { ...findings, targets: findings.targets.map((one) => (ids.has(one.id) ? { ...one, status } : one)) };
}

/** The deterministic half of `contract_complete`: empty when graph, coverage and risk controls are all in order. */
export function contractProblems(contract: Contract): string[] {
  const { success, criteria, tasks, evidence, assurance, scope } = contract;
  const { operations } = assurance;
  const uncovered = (by: readonly { criteria: string[] }[]) =>
    idsOf(criteria).filter((id) => !by.some((item) => item.criteria.includes(id)));
  const unmet = idsOf(success).filter((id) => !criteria.some(({ meets }) => meets.includes(id)));
  const mapped = [
    ...tasks.map((task) => ({ ...task, name: `task ${task.id}` })),
    ...operations.map((operation) => ({ ...operation, name: `operation ${operation.id}` })),
  ];
  return [
    ...repeatedIds("criterion", criteria),
    ...graphProblems("task", tasks),
    ...graphProblems("operation", operations),
    ...criteria.flatMap(({ id, meets }) => unknownIds(`criterion ${id}`, "success item", meets, idsOf(success))),
    ...tasks.flatMap((task) => unknownIds(`task ${task.id}`, "evidence", task.evidence, idsOf(evidence))),
    ...mapped.flatMap((item) => unknownIds(item.name, "criterion", item.criteria, idsOf(criteria))),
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
