import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import type { DiscoveredFact, Findings, Intake, OpenQuestion } from "../../api/gated-facts.js";
import type { Outcome, StepContext } from "../../step-kit/context.js";
import { bullets, section } from "../../step-kit/prompt.js";
import { type Committed, openCandidate } from "../../step-kit/worktree.js";
import { digest } from "../../system/digest.js";
import { isInside } from "../../system/files.js";
import { listSome } from "../../system/text.js";
import { keepFacts } from "../../task/history.js";
import { returnToStep, unmet } from "./guards.js";
import {
  evidenceGraph,
  idsOf,
  repeatedIds,
  structureProblems,
  unknownIds,
  withDependants,
  withStatus,
} from "./problems.js";
import type { DiscoveryReply, NewTarget } from "./replies.js";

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
    ...repeatedIds("evidence", reply.evidence),
    ...unknownIds("targets", "target", idsOf(reply.targets), idsOf(after.targets)),
    ...unknownIds("the escalation", "target", reply.escalation?.affected ?? [], idsOf(after.targets)),
    ...unknownIds("still_true", "evidence", reply.still_true, idsOf(before.evidence)),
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

const LARGEST_SOURCE_BYTES = 100_000_000;

/** A hash of a file's bytes, or of the names in a folder. Null for anything else, and for what is outside `root`. */
export function fingerprint(root: string, path: string): string | null {
  try {
    const [top, real] = [realpathSync(root), realpathSync(resolve(root, path))];
    if (!isInside(top, real) || relative(top, real).split(sep).includes(".git")) return null;
    const stats = statSync(real);
    if (stats.isDirectory()) return digest(readdirSync(real).sort());
    if (!stats.isFile() || stats.size > LARGEST_SOURCE_BYTES) return null;
    return createHash("sha256").update(readFileSync(real)).digest("hex");
  } catch {
    return null;
  }
}

/**
 * Marks the evidence whose sources have changed, with what rests on it and with their targets, and records that.
 * Returns `findings` itself if all is fresh. It reads files and runs nothing.
 */
export function invalidate({ record }: StepContext, findings: Findings, root: string): Findings {
  const changed = findings.evidence.flatMap(({ id, sources, stale }) =>
    sources.flatMap(({ path, ...was }) => (stale || fingerprint(root, path) === was.fingerprint ? [] : { id, path })),
  );
  if (changed.length === 0) return findings;
  const stale = withDependants(evidenceGraph(findings), idsOf(changed));
  const evidence = findings.evidence.map((item) => (stale.has(item.id) ? { ...item, stale: true } : item));
  const targets = new Set(evidence.filter(({ id }) => stale.has(id)).map(({ target }) => target));
  const marked = withStatus({ ...findings, evidence }, targets, "stale");
  const paths = [...new Set(changed.map(({ path }) => path))];
  record.event("evidence.invalidated", `${[...stale].join(", ")}: ${listSome(paths, 10)} changed.`);
  keepFacts({ record }, { findings: marked });
  return marked;
}

/** Returns the task to Discovery if any evidence has gone stale. A worktree that is gone is checked when it is back. */
export function requireFresh(context: StepContext, findings: Findings, root = findings.root): Outcome | undefined {
  if (!existsSync(root) || invalidate(context, findings, root) === findings) return undefined;
  return returnToStep(context, unmet("discovery", "discovery_sufficient", "A source of the evidence has changed."));
}

/** The candidate, at the target's tip for as long as the task has no work of its own. A plan can wait for days. */
export async function openAtTarget(context: StepContext): Promise<Committed | Outcome> {
  const candidate = await openCandidate(context);
  if (candidate.kind !== "opened") return candidate;
  const { worktree } = candidate;
  const [{ base }, target] = await Promise.all([worktree.head(), context.repository.target({ fetch: true })]);
  if (base === target.commit || (await worktree.change()).paths.length > 0) return candidate;
  await worktree.mergeTarget();
  const { commit, tree } = await worktree.head();
  return { ...candidate, commit, tree };
}

export function describeTargets(targets: readonly OpenQuestion[]): string {
  return bullets(
    targets.map(({ id, status, question, after, note }) => {
      const order = after.length > 0 ? `, after ${after.join(", ")}` : "";
      return `${id} [${status}${order}] ${question}${note && ` (${note})`}`;
    }),
  );
}

export function describeEvidence(evidence: readonly DiscoveredFact[]): string {
  return bullets(
    evidence.map(({ id, target, stale, fact, sources }) => {
      const paths = sources.map(({ path }) => path).join(", ");
      return `${id} [for ${target}${stale ? ", STALE" : ""}] ${fact} (from ${paths})`;
    }),
  );
}

/** Only for a project that is a folder of a larger repository. */
export function describeFolder(folder: string): string {
  const paths = "Give every path from the repository's top. Commands run in the project's folder.";
  return section("Where the project is", folder && `The project is the folder ${folder} of its repository. ${paths}`);
}
