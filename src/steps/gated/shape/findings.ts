import { isAbsolute, relative, resolve } from "node:path";
import type { DiscoveredFact, Findings, Intake, OpenQuestion } from "../../../api/gated-facts.js";
import { digest } from "../../../system/digest.js";
import { graphProblems, structureProblems, unknownIds } from "./graph.js";
import type { DiscoveryReply, NewTarget } from "./replies.js";
import { fingerprint } from "./sources.js";

export const NO_FINDINGS: Findings = {
  intake: "",
  root: "",
  folder: "",
  targets: [],
  evidence: [],
  calls: 0,
  recommendation: { profile: "plan", reason: "" },
};

/** Ties the findings to a new intake. Nothing is thrown away: only a new or reworded target is opened. */
export function rebind(findings: Findings, intake: Intake): Findings {
  if (findings.intake === digest(intake)) return findings;
  const opened = intake.targets
    .filter(({ id, question }) => !findings.targets.some((old) => old.id === id && old.question === question))
    .map(({ id, question }): OpenQuestion => ({ id, question, after: [], status: "open", note: "" }));
  return { ...findings, intake: digest(intake), targets: replacing(findings.targets, opened) };
}

export function widen(findings: Findings, added: readonly NewTarget[]): Findings {
  const targets = added.map(({ impact, ...target }): OpenQuestion => ({ ...target, status: "open", note: impact }));
  return { ...findings, targets: [...findings.targets, ...targets] };
}

/** The findings after one Discovery call. Crew takes each fingerprint itself, from the worktree. */
export function applyReply(before: Findings, reply: DiscoveryReply, session: string): Findings {
  const { root } = before;
  const sourcesOf = (paths: readonly string[]) =>
    paths.map((given) => {
      const path = isAbsolute(given) ? relative(root, resolve(given)) || "." : given;
      return { path, fingerprint: fingerprint(root, path) ?? "" };
    });
  const confirmed = before.evidence
    .filter(({ id }) => reply.still_true.includes(id))
    .map((item) => ({ ...item, sources: item.sources.map(({ path }) => path) }));
  const found = replacing<(typeof reply.evidence)[number]>(confirmed, reply.evidence).map(
    (item): DiscoveredFact => ({ ...item, sources: sourcesOf(item.sources), session, stale: false }),
  );
  const targets = widen(before, reply.new_targets).targets.map((target) => ({
    ...target,
    ...reply.targets.findLast(({ id }) => id === target.id),
  }));
  const evidence = replacing(before.evidence, found).filter(({ id }) => !reply.withdrawn.includes(id));
  return { ...before, targets, evidence, calls: before.calls + 1, recommendation: reply.recommendation };
}

/** What the agent is asked to repair. Work that is merely unfinished is not among it. */
export function replyProblems(before: Findings, reply: DiscoveryReply): string[] {
  const after = applyReply(before, reply, "");
  const ids = (items: readonly { id: string }[]) => items.map(({ id }) => id);
  const unreadable = after.evidence.flatMap(({ id, sources }) =>
    sources.flatMap(({ path, fingerprint }) =>
      fingerprint === "" ? `evidence ${id} cites ${path}, which is no file or folder in the repository` : [],
    ),
  );
  const settledOnStale = after.evidence.filter(
    ({ stale, target }) => stale && reply.targets.some(({ id, status }) => id === target && status !== "blocked"),
  );
  const unexplained = reply.targets.filter(({ status, note }) => status !== "resolved" && note.trim() === "");
  return [
    ...graphProblems(
      "evidence",
      reply.evidence.map(({ id }) => ({ id, after: [] })),
    ),
    ...unknownIds("targets", "target", ids(reply.targets), ids(after.targets)),
    ...unknownIds("the escalation", "target", reply.escalation?.affected ?? [], ids(after.targets)),
    ...unknownIds("still_true", "evidence", reply.still_true, ids(before.evidence)),
    ...unreadable,
    ...settledOnStale.map(({ id }) => `evidence ${id} is stale: replace it, withdraw it or list it in still_true`),
    ...unexplained.map(({ id, status }) => `target ${id} is ${status}, and its note must say why`),
    ...structureProblems(after),
  ];
}

/** Keeps the order, so that a digest changes only if the content does. */
function replacing<T extends { id: string }>(old: readonly T[], fresh: readonly T[]): T[] {
  return [...new Map([...old, ...fresh].map((item) => [item.id, item])).values()];
}
