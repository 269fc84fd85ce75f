import { type Commit, changedPaths, commitTree, requireCommit } from "../git/objects.js";
import { sleep } from "../system/clock.js";
import { crashPoint } from "../system/crash-point.js";
import type { Landing, LandingRequest, Merged } from "../worktree/contract.js";
import { signsCommits } from "../worktree/discover.js";
import { commitMerge, type Merge, mergeWithTarget } from "../worktree/merge.js";
import { permitRef, pushRefs } from "../worktree/remote/refs.js";
import type { Site } from "../worktree/site.js";
import { reclaimTarget } from "../worktree/stray-commits.js";
import { fetchTarget, targetTip } from "../worktree/target.js";
import { localObstacle, moveLocal } from "./local.js";
import { awaitMove } from "./mover.js";
import { push } from "./push.js";
import { withTrailer } from "./trailer.js";
import type { Ahead, Place } from "./train.js";
import { turnAhead } from "./turns.js";

/** How often a landing is built and verified again because someone else moved the target. */
const ROUNDS = 5;
const POLL_MS = 20;
/** A shorter wait is not worth giving up a slot for. */
const BRIEF_MS = 1000;

export interface Rider<Refusal> {
  site: Site;
  tip: Commit;
  /** What the branch changes. */
  paths: readonly string[];
  place: Place;
  request: LandingRequest<Refusal>;
}

/** What a task makes of one commit. It counts only once the target stands at that very commit. */
type Finding<Refusal> =
  | { kind: "passed"; merged: Merged }
  | { kind: "conflicting"; merge: Merge }
  | Extract<Landing<Refusal>, { kind: "empty" | "unverified" | "obstructed" | "unreachable" | "refused" }>;

type Unreachable = Extract<Landing<never>, { kind: "unreachable" }>;

/** Builds on what the cars ahead will leave, has that verified, and acts on the result once they have gone. */
export async function ride<Refusal>(rider: Rider<Refusal>): Promise<Landing<Refusal>> {
  const { site, place } = rider;
  for (let round = 0; round < ROUNDS; ) {
    const ahead = await waitFor(rider, ({ kind }) => kind !== "unsettled");
    const leads = ahead.kind !== "cars";
    const onto = leads ? await presentTarget(site) : await requireCommit(site.repo.git, ahead.commit);
    if ("kind" in onto) return onto;
    const finding = await (leads ? examine(rider, onto, null) : speculate(rider, onto));
    const landing = finding && (await site.repo.lock("landing", () => act(rider, onto, finding)));
    if (landing) return landing;
    // Each car ahead fails or is overtaken only so often, so only the rounds spent in the lead need a cap.
    if (leads) round++;
    await place.carry(null);
  }
  return { kind: "unreachable", reason: `The target branch moved ${ROUNDS} times while the checks ran on it.` };
}

async function presentTarget({ repo }: Site): Promise<Commit | Unreachable> {
  await awaitMove(repo);
  const reason = await fetchTarget(repo);
  if (reason) return { kind: "unreachable", reason };
  for (const note of await reclaimTarget(repo)) repo.host.warn(note);
  return targetTip(repo);
}

/** Resolves once the target stands at `onto`, or to null as soon as it is clear that it will not. */
async function speculate<Refusal>(rider: Rider<Refusal>, onto: Commit): Promise<Finding<Refusal> | null> {
  const expected = (ahead: Ahead) => ahead.kind === "cars" && ahead.commit === onto.commit;
  const came = async (ahead: Ahead) => {
    const target = ahead.kind === "nothing" ? await presentTarget(rider.site) : null;
    return target !== null && "commit" in target && target.commit === onto.commit;
  };
  const [derailed, examined] = [new AbortController(), new AbortController()];
  const watching = (async () => {
    for (; !examined.signal.aborted; await sleep(POLL_MS)) {
      const ahead = await rider.place.ahead();
      if (expected(ahead)) continue;
      if (await came(ahead)) return;
      return derailed.abort(new Error("A task ahead of this one in the merge train did not land."));
    }
  })().catch((error: unknown) => derailed.abort(error));

  const finding = await examine(rider, onto, derailed.signal)
    .catch((error: unknown) => {
      if (!derailed.signal.aborted) throw error;
      return null;
    })
    .finally(() => {
      examined.abort();
      return watching;
    });
  return finding && (await came(await waitFor(rider, (ahead) => !expected(ahead)))) ? finding : null;
}

/** `derailed` is null where `onto` is the target itself. */
async function examine<Refusal>(
  { site, tip, place, request }: Rider<Refusal>,
  onto: Commit,
  derailed: AbortSignal | null,
): Promise<Finding<Refusal>> {
  const { repo } = site;
  const standAside = async (finding: Finding<Refusal>) => {
    await place.carry({ base: onto.commit, head: onto.commit });
    return finding;
  };
  const merge = await mergeWithTarget(site, tip, onto);
  if (merge.conflicts.length > 0) return standAside({ kind: "conflicting", merge });
  if (merge.tree === onto.tree) return standAside({ kind: "empty", commit: onto.commit });

  const keepsHistory = repo.project.delivery === "merge" && !merge.rewritten;
  const parents = keepsHistory ? [onto.commit, tip.commit] : [onto.commit];
  const message = withTrailer(request.message, site.taskId);
  const [commit, paths] = await Promise.all([
    commitTree(site.git, { tree: merge.tree, parents, message, sign: signsCommits(repo) }),
    changedPaths(site.git, onto.tree, merge.tree),
  ]);
  const merged: Merged = { commit, tree: merge.tree, base: onto.commit, paths };
  await place.carry({ base: onto.commit, head: commit });
  crashPoint("land:boarded");
  // Looked for before the checks, which may take long and would be wasted. Cars ahead may be writing to the checkout.
  const obstacle = !derailed && repo.project.checks.length > 0 && (await localObstacle(repo, merged));
  if (obstacle) return standAside(obstacle);
  const refusal = await request.verify(merged, derailed ?? undefined);
  return refusal === null ? { kind: "passed", merged } : standAside({ kind: "unverified", refusal, merged });
}

/** Null if the target has moved meanwhile. */
async function act<Refusal>(
  { site, tip, paths, request }: Rider<Refusal>,
  onto: Commit,
  finding: Finding<Refusal>,
): Promise<Landing<Refusal> | null> {
  const { repo } = site;
  // A car ahead may have had a conflict since this one boarded.
  const yielded = await turnAhead(site, paths, request);
  if (yielded) return yielded;
  if (finding.kind === "conflicting") {
    const { commit, conflicts } = await commitMerge(site, tip, onto, finding.merge);
    crashPoint("land:conflict-committed");
    return { kind: "conflict", commit, paths: conflicts };
  }
  if (finding.kind === "empty") releaseTurn(site);
  if (finding.kind !== "passed") return finding;

  const { merged } = finding;
  const { upstream } = await repo.target();
  await awaitMove(repo);
  const obstacle = await localObstacle(repo, merged);
  if (obstacle) return obstacle;
  const refusal = (await request.permit?.(merged)) ?? null;
  if (refusal !== null) return { kind: "unverified", refusal, merged };
  crashPoint("land:verified");
  site.update({ landings: [...site.entry.landings, { commit: merged.commit, tip: tip.commit }] });
  // Before the intent: if the session still runs then, whoever ends it finds the permit and withdraws it.
  const permit = request.permitFor && permitRef(site.taskId, request.permitFor);
  const trouble = permit && (await pushRefs(repo, [`+${merged.commit}:${permit}`]));
  if (trouble) return trouble;
  await request.recordIntent(merged);
  crashPoint("land:intent-recorded");
  const delivery = upstream ? await push(site, upstream, merged, permit) : await moveLocal(repo, merged);
  if (delivery.kind === "overtaken") return null;
  if (delivery.kind !== "arrived") return delivery;
  crashPoint("land:moved");
  releaseTurn(site);
  return { kind: "landed", ...merged };
}

async function waitFor<Refusal>({ site, place, request }: Rider<Refusal>, isOver: (ahead: Ahead) => boolean) {
  const began = performance.now();
  let told = false;
  for (; ; await sleep(POLL_MS, site.repo.host.signal)) {
    const ahead = await place.ahead();
    if (ahead.kind === "nothing" || isOver(ahead)) {
      if (told) await request.waitsTurn?.(null);
      return ahead;
    }
    if (told || performance.now() - began < BRIEF_MS) continue;
    told = true;
    await request.waitsTurn?.(ahead.last);
  }
}

function releaseTurn(site: Site): void {
  if (site.entry.turn) site.update({ turn: null });
}
