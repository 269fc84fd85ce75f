import { contains, differences, SigningError } from "../git/objects.js";
import { CrewError } from "../system/errors.js";
import { vet } from "../worktree/accept.js";
import { branchTip } from "../worktree/branch.js";
import type { Lander, Landing, LandingRequest } from "../worktree/contract.js";
import { filesWithMarkers } from "../worktree/markers.js";
import { baseOf, makeUsable, openConflict } from "../worktree/merge.js";
import { findOwned } from "../worktree/owned.js";
import type { Repo } from "../worktree/repo.js";
import { undeclaredRepositories } from "../worktree/snapshot.js";
import { nestedProblem, strandedCommits } from "../worktree/submodules.js";
import { fetchTarget, targetTip } from "../worktree/target.js";
import { landInQueue } from "./land-in-queue.js";
import { awaitMove } from "./mover.js";
import { enqueue, NO_TRAIN } from "./train.js";
import { turnAhead } from "./turns.js";

/** Vets the task's branch, and takes it to the target in that target's merge train. */
export async function land<Refusal>(repo: Repo, request: LandingRequest<Refusal>): Promise<Landing<Refusal>> {
  const { delivery } = repo.project;
  if (delivery !== "squash" && delivery !== "merge") {
    return {
      kind: "refused",
      reason: `Delivery "${delivery}" is not supported. Set the project's delivery to squash or merge.`,
    };
  }
  const owned = findOwned(repo, request.taskId);
  if (!owned) throw new CrewError(`The task has no worktree. Run \`crew worktree prepare ${request.taskId}\` first.`);
  try {
    await makeUsable(owned);
    const tip = await vet(owned, await branchTip(owned));
    const open = openConflict(owned, tip);
    if (open) return { kind: "conflict", commit: open.commit, paths: open.conflicts };
    const base = await baseOf(owned, tip.commit);
    const [changes, marked] = await Promise.all([
      differences(owned.git, base, tip.commit),
      filesWithMarkers(owned.git, base, tip.commit),
    ]);
    if (marked.length > 0) return { kind: "conflict", commit: tip.commit, paths: marked };
    const nested = (await undeclaredRepositories(owned, changes)).map((path) => nestedProblem(owned, path));
    const problems = [...nested, ...(await strandedCommits(owned, changes))];
    if (problems.length > 0) return { kind: "refused", reason: problems.join(" ") };

    const paths = changes.map(({ path }) => path);
    const yielded = await turnAhead(owned, paths, request);
    if (yielded) return yielded;
    const place = (await request.needsPerson?.(paths)) ? NO_TRAIN : await enqueue(repo, owned.taskId);
    return await landInQueue({ owned, tip, paths, place, request }).finally(place.leave);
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
