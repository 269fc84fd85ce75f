// Both views depend on the plan alone. The web board draws them too, so nothing here may need Node.
import type { Operation, Plan } from "./plan.js";

export const GATE_ACTIONS = ["approve", "change", "reject", "view"];

export function shortDigest(digest: string): string {
  return digest.slice(0, 12);
}

/** The five lines that a person decides on. */
export function planCard({ digest, contract }: Plan): string {
  const { tasks, criteria, risks, scope, assurance } = contract;
  const operations = (kind: Operation["kind"]) => assurance.operations.filter((one) => one.kind === kind).length;
  const counts = [
    count(tasks.length, "task"),
    count(criteria.length, "criterion", "criteria"),
    count(scope.length, "path pattern"),
    `${count(operations("command"), "command")} to run`,
    count(operations("observation"), "observation"),
    assurance.policy.review ? "a review" : "no review",
  ];
  const controls = risks.map(({ risk, control }) => `${risk} → ${control}`).join("; ") || "none named";
  return [
    `Objective: ${line(contract.objective, 300)}`,
    `Plan: ${counts.join(", ")}`,
    `Risks (${contract.risk}): ${line(controls, 400)}`,
    `Digest: ${shortDigest(digest)} (revision ${contract.revision})`,
    "Actions: approve | change <instruction> | reject | view",
  ].join("\n");
}

/** The whole contract as Markdown. */
export function planMarkdown({ digest, contract }: Plan): string {
  const { assurance } = contract;
  const checks = `Project checks: ${assurance.policy.checks.map(code).join(", ") || "none"}`;
  const review = `Independent review: ${assurance.policy.review ? "yes" : "no"}`;
  const parts = [
    `# ${line(contract.objective)}`,
    `Revision ${contract.revision}, digest ${digest}, risk ${contract.risk}.`,
    list("Success", contract.success, ({ id, text }) => `${id}: ${text}`),
    list("Constraints", contract.constraints, String),
    list("Decisions", contract.decisions, String),
    `## Approach\n\n${contract.approach.trim()}`,
    list("Paths that may change", contract.scope, code),
    list("Criteria", contract.criteria, ({ id, text, meets }) => `${id}: ${text}${links({ meets })}`),
    list("Tasks", contract.tasks, ({ id, work, ...rest }) => `${id}: ${work}${links(rest)}`),
    list("Risks", contract.risks, ({ risk, control }) => `${risk} Control: ${control}`),
    list("Assurance", assurance.operations, describeOperation),
    list("Policy", [checks, review], String),
    list("Evidence", contract.evidence, ({ id, fact, sources }) => `${id}: ${fact}${links({ sources })}`),
  ];
  return `${parts.filter(Boolean).join("\n\n")}\n`;
}

function describeOperation({ id, kind, action, expect, timeout_seconds, criteria, after }: Operation): string {
  const does = {
    checks: "The project's checks pass",
    command: `Crew runs ${code(action)}${expect ? `, which must print ${code(expect)}` : ""}`,
    observation: `A person observes: ${action}`,
  };
  return `${id}: ${does[kind]}${timeout_seconds ? `, within ${timeout_seconds} s` : ""}${links({ criteria, after })}`;
}

function list<T>(title: string, items: readonly T[], describe: (item: T) => string): string {
  const lines = items.map((item) => `- ${describe(item).trim().replaceAll("\n", "\n  ")}`);
  return lines.length > 0 ? `## ${title}\n\n${lines.join("\n")}` : "";
}

function links(named: Record<string, readonly string[]>): string {
  const given = Object.entries(named).filter(([, ids]) => ids.length > 0);
  return given.length > 0 ? ` (${given.map(([name, ids]) => `${name}: ${ids.join(", ")}`).join("; ")})` : "";
}

function code(text: string): string {
  const longest = Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const marks = "`".repeat(longest + 1);
  return longest > 0 ? `${marks} ${text} ${marks}` : `${marks}${text}${marks}`;
}

function line(text: string, longest = Infinity): string {
  const letters = [...text.replace(/[\s\p{Cc}]+/gu, " ").trim()];
  return letters.length > longest ? `${letters.slice(0, longest - 1).join("")}…` : letters.join("");
}

function count(number: number, one: string, many = `${one}s`): string {
  return `${number} ${number === 1 ? one : many}`;
}
