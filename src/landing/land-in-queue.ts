import { type Commit, changedPaths, commitTree, requireCommit } from "../git/objects.js";
import { sleep } from "../system/clock.js";
import { crashPoint } from "../system/crash-point.js";
import type { Landing, LandingRequest, Merged } from "../worktree/contract.js";
import { signsCommits } from "../worktree/discover.js";
import { commitMerge, type Merge, mergeWithTarget } from "../worktree/merge.js";
import { awaitMove } from "../worktree/mover.js";
import type { OwnedWorktree } from "../worktree/owned.js";
import { permitRef, pushRefs } from "../worktree/remote/refs.js";
import { reclaimTarget } from "../worktree/stray-commits.js";
import { fetchTarget, targetTip } from "../worktree/target.js";
import { localObstacle, moveLocal } from "./local.js";
import { push } from "./push.js";
import { withTrailer } from "./trailer.js";
import type { Ahead, QueuePosition } from "./train.js";
import { turnAhead } from "./turns.js";

/** How often a landing is built and verified again because someone else moved the target. */
const ROUNDS = 5;
const POLL_MS = 20;
/** A shorter wait is not worth giving up a slot for. */
const BRIEF_MS = 1000;

export interface LandingJob<Refusal> {
  owned: OwnedWorktree;
  tip: Commit;
  /** What the branch changes. */
  paths: readonly string[];
  place: QueuePosition;
  request: LandingRequest<Refusal>;
}

/** What a task makes of one commit. It counts only once the target stands at that very commit. */
type Examination<Refusal> =
  | { kind: "passed"; merged: Merged }
  | { kind: "conflicting"; merge: Merge }
  | Extract<Landing<Refusal>, { kind: "empty" | "unverified" | "obstructed" | "unreachable" | "refused" }>;

type Unreachable = Extract<Landing<never>, { kind: "unreachable" }>;

/** Builds on what the cars ahead will leave, has that verified, and acts on the result once they have gone. */
export async function landInQueue<Refusal>(job: LandingJob<Refusal>): Promise<Landing<Refusal>> {
  const { owned, place } = job;
  for (let round = 0; round < ROUNDS; ) {
    const ahead = await waitFor(job, ({ kind }) => kind !== "unsettled");
    const leads = ahead.kind !== "cars";
    const onto = leads ? await presentTarget(owned) : await requireCommit(owned.repo.git, ahead.commit);
    if ("kind" in onto) return onto;
    const finding = await (leads ? examine(job, onto, null) : speculate(job, onto));
    const landing = finding && (await owned.repo.lock("landing", () => act(job, onto, finding)));
    if (landing) return landing;
    // Each car ahead fails or is overtaken only so often, so only the rounds spent in the lead need a cap.
    if (leads) round++;
    await place.carry(null);
  }
  return { kind: "unreachable", reason: `The target branch moved ${ROUNDS} times while the checks ran on it.` };
}

async function presentTarget({ repo }: OwnedWorktree): Promise<Commit | Unreachable> {
  await awaitMove(repo);
  const reason = await fetchTarget(repo);
  if (reason) return { kind: "unreachable", reason };
  for (const note of await reclaimTarget(repo)) repo.host.warn(note);
  return targetTip(repo);
}

/** Resolves once the target stands at `onto`, or to null as soon as it is clear that it will not. */
async function speculate<Refusal>(job: LandingJob<Refusal>, onto: Commit): Promise<Examination<Refusal> | null> {
  const expected = (ahead: Ahead) => ahead.kind === "cars" && ahead.commit === onto.commit;
  const came = async (ahead: Ahead) => {
    const target = ahead.kind === "nothing" ? await presentTarget(job.owned) : null;
    return target !== null && "commit" in target && target.commit === onto.commit;
  };
  const [invalidated, examined] = [new AbortController(), new AbortController()];
  const watching = (async () => {
    for (; !examined.signal.aborted; await sleep(POLL_MS)) {
      const ahead = await job.place.ahead();
      if (expected(ahead)) continue;
      if (await came(ahead)) return;
      return invalidated.abort(new Error("A task ahead of this one in the merge train did not land."));
    }
  })().catch((error: unknown) => invalidated.abort(error));

  const finding = await examine(job, onto, invalidated.signal)
    .catch((error: unknown) => {
      if (!invalidated.signal.aborted) throw error;
      return null;
    })
    .finally(() => {
      examined.abort();
      return watching;
    });
  return finding && (await came(await waitFor(job, (ahead) => !expected(ahead)))) ? finding : null;
}

/** `derailed` is null where `onto` is the target itself. */
async function examine<Refusal>(
  { owned, tip, place, request }: LandingJob<Refusal>,
  onto: Commit,
  invalidated: AbortSignal | null,
): Promise<Examination<Refusal>> {
  const { repo } = owned;
  const standAside = async (finding: Examination<Refusal>) => {
    await place.carry({ base: onto.commit, head: onto.commit });
    return finding;
  };
  const merge = await mergeWithTarget(owned, tip, onto);
  if (merge.conflicts.length > 0) return standAside({ kind: "conflicting", merge });
  if (merge.tree === onto.tree) return standAside({ kind: "empty", commit: onto.commit });

  const keepsHistory = repo.project.delivery === "merge" && !merge.rewritten;
  const parents = keepsHistory ? [onto.commit, tip.commit] : [onto.commit];
  const message = withTrailer(request.message, owned.taskId);
  const [commit, paths] = await Promise.all([
    commitTree(owned.git, { tree: merge.tree, parents, message, sign: signsCommits(repo) }),
    changedPaths(owned.git, onto.tree, merge.tree),
  ]);
  const merged: Merged = { commit, tree: merge.tree, base: onto.commit, paths };
  await place.carry({ base: onto.commit, head: commit });
  crashPoint("land:boarded");
  // Looked for before the checks, which may take long and would be wasted. Cars ahead may be writing to the checkout.
  const obstacle = !invalidated && repo.project.checks.length > 0 && (await localObstacle(repo, merged));
  if (obstacle) return standAside(obstacle);
  const refusal = await request.verify(merged, invalidated ?? undefined);
  return refusal === null ? { kind: "passed", merged } : standAside({ kind: "unverified", refusal, merged });
}

/** Null if the target has moved meanwhile. */
async function act<Refusal>(
  { owned, tip, paths, request }: LandingJob<Refusal>,
  onto: Commit,
  finding: Examination<Refusal>,
): Promise<Landing<Refusal> | null> {
  const { repo } = owned;
  // A car ahead may have had a conflict since this one boarded.
  const yielded = await turnAhead(owned, paths, request);
  if (yielded) return yielded;
  if (finding.kind === "conflicting") {
    const { commit, conflicts } = await commitMerge(owned, tip, onto, finding.merge);
    crashPoint("land:conflict-committed");
    return { kind: "conflict", commit, paths: conflicts };
  }
  if (finding.kind === "empty") releaseTurn(owned);
  if (finding.kind !== "passed") return finding;

  const { merged } = finding;
  const { upstream } = await repo.target();
  await awaitMove(repo);
  const obstacle = await localObstacle(repo, merged);
  if (obstacle) return obstacle;
  const refusal = (await request.permit?.(merged)) ?? null;
  if (refusal !== null) return { kind: "unverified", refusal, merged };
  crashPoint("land:verified");
  owned.update({ landings: [...owned.entry.landings, { commit: merged.commit, tip: tip.commit }] });
  // Before the intent: if the session still runs then, whoever ends it finds the permit and withdraws it.
  const permit = request.permitFor && permitRef(owned.taskId, request.permitFor);
  const trouble = permit && (await pushRefs(repo, [`+${merged.commit}:${permit}`]));
  if (trouble) return trouble;
  await request.recordIntent(merged);
  crashPoint("land:intent-recorded");
  const delivery = upstream ? await push(owned, upstream, merged, permit) : await moveLocal(repo, merged);
  if (delivery.kind === "overtaken") return null;
  if (delivery.kind !== "arrived") return delivery;
  crashPoint("land:moved");
  releaseTurn(owned);
  return { kind: "landed", ...merged };
}

async function waitFor<Refusal>({ owned, place, request }: LandingJob<Refusal>, isOver: (ahead: Ahead) => boolean) {
  const began = performance.now();
  let told = false;
  for (; ; await sleep(POLL_MS, owned.repo.host.signal)) {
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

function releaseTurn(owned: OwnedWorktree): void {
  if (owned.entry.turn) owned.update({ turn: null });
}
