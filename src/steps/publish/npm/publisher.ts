import { factOf } from "../../../api/facts.js";
import type { Session } from "../../../api/session.js";
import { findEarlierLanding } from "../../../landing/pipeline.js";
import type { StepContext } from "../../../step-kit/context.js";
import type { Outcome } from "../../../step-kit/outcome.js";
import { inCheckout } from "../../../step-kit/worktree.js";
import { earlierAttempts, keepFacts, recall } from "../../../task/history.js";
import type { Publisher } from "../publication.js";
import { readManifest } from "./manifest.js";
import { type PlannedRelease, planRelease, skipIfCarried } from "./plan.js";
import { listVersions, lookFor, type Package, troubleOutcome } from "./registry.js";
import { confirm, outcomeOfLookup, ship } from "./ship.js";
import { isSuperseded } from "./version.js";

/** Once a task's version is on the target, every later attempt goes on with that version and that commit. */
export const publishToNpm: Publisher = async (context, landed) => {
  const earlier = await earlierRelease(context);
  if (earlier && "kind" in earlier) return earlier;
  if (earlier) {
    await context.repository.cleanup(context.task.id);
    const outcome = await withPackage(context, earlier, (pack) => resume(pack, earlier, landed));
    if (outcome) return outcome;
  }
  const plan = await planRelease(context, landed);
  if (plan.kind !== "planned") return plan;
  return withPackage(context, plan.release, (pack) => ship(pack, plan.release));
};

async function earlierRelease(context: StepContext): Promise<PlannedRelease | Outcome | undefined> {
  const attempts = earlierAttempts(context);
  const release = recall(context, "npm_release");
  if (!release) return undefined;
  if (release.commit) return { ...release, commit: release.commit };
  // The landing of a version that was given up must not pass for this one's.
  const isForIt = (session: Session) => factOf(session, "npm_release")?.version === release.version;
  const found = await findEarlierLanding({ ...context, history: attempts.filter(isForIt) });
  return found?.kind === "arrived" ? { ...release, commit: found.commit } : found;
}

/** Null if others have published past this release meanwhile, without the task's work, so that it needs a new version. */
async function resume(pack: Package, release: PlannedRelease, landed: string): Promise<Outcome | null> {
  if (release.tarballs.length > 0) {
    const seen = await lookFor(pack, release);
    if (seen.kind === "transient" || seen.kind === "refused") return troubleOutcome(pack, seen);
    if (seen.kind !== "absent") return outcomeOfLookup(pack, release, seen);
  }
  const listed = await listVersions(pack);
  if (listed.kind !== "listed") return listed;
  const overtaken = isSuperseded(pack.manifest, listed.versions);
  if (overtaken && !listed.versions.includes(release.version)) return skipIfCarried(pack, landed);
  return release.sent ? confirm(pack, release) : ship(pack, release);
}

function withPackage<T>(
  context: StepContext,
  release: PlannedRelease,
  work: (pack: Package) => Promise<T>,
): Promise<T | Outcome> {
  return inCheckout(context, release.commit, async (cwd) => {
    const read = readManifest(cwd, context.project.deploy_slug);
    if (read.kind === "read") return work({ context, cwd, manifest: read.manifest });
    // The mended package.json will be in a later commit than this one.
    keepFacts(context, { npm_release: null });
    return read;
  });
}
