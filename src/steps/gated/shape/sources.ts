import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import type { Findings } from "../../../api/gated-facts.js";
import type { StepContext } from "../../../step-kit/context.js";
import type { Outcome } from "../../../step-kit/outcome.js";
import { type Committed, openCandidate } from "../../../step-kit/worktree.js";
import { digest } from "../../../system/digest.js";
import { isInside } from "../../../system/files.js";
import { listSome } from "../../../system/text.js";
import { keepFacts } from "../../../task/history.js";
import { unmet } from "../guards.js";
import { returnToStep } from "../route.js";
import { evidenceGraph, withDependants, withStatus } from "./graph.js";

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
  const stale = withDependants(
    evidenceGraph(findings),
    changed.map(({ id }) => id),
  );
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
