import { contains, SigningError } from "../git/objects.js";
import type { Lander, Landing, LandingRequest } from "../worktree/contract.js";
import { makeUsable } from "../worktree/merge.js";
import { awaitMove } from "../worktree/mover.js";
import type { Repo } from "../worktree/repo.js";
import { fetchTarget, targetTip } from "../worktree/target.js";
import { landInQueue } from "./land-in-queue.js";
import { prepareMerge, requireOwned } from "./prepare-merge.js";
import { enqueue, NO_TRAIN } from "./train.js";
import { turnAhead } from "./turns.js";

/** Prepares the merge, and takes it to the target through that target's merge train. */
export async function land<Refusal>(repo: Repo, request: LandingRequest<Refusal>): Promise<Landing<Refusal>> {
  const { delivery } = repo.project;
  if (delivery !== "squash" && delivery !== "merge") {
    return {
      kind: "refused",
      reason: `Delivery "${delivery}" is not supported. Set the project's delivery to squash or merge.`,
    };
  }
  const owned = requireOwned(repo, request.taskId);
  try {
    await makeUsable(owned);
    const prepared = await prepareMerge(owned);
    if (prepared.kind !== "prepared") return prepared;
    const { tip, paths } = prepared;
    const yielded = await turnAhead(owned, paths, request);
    if (yielded) return yielded;
    const position = (await request.needsPerson?.(paths)) ? NO_TRAIN : await enqueue(repo, owned.taskId);
    return await landInQueue({ owned, tip, paths, position, request }).finally(position.leave);
  } catch (error) {
    if (error instanceof SigningError) return { kind: "refused", reason: error.message };
    throw error;
  }
}

/** The last of these commits that is on the target. */
export async function findLanded(repo: Repo, commits: readonly string[]): ReturnType<Lander["findLanded"]> {
  if (commits.length === 0) return { kind: "known", commit: null };
  await awaitMove(repo);
  const reason = await fetchTarget(repo);
  if (reason) return { kind: "unreachable", reason };
  const target = await targetTip(repo);
  for (const commit of commits.toReversed()) {
    if (await contains(repo.git, target.commit, commit)) return { kind: "known", commit };
  }
  return { kind: "known", commit: null };
}
