import { overlaps } from "../git/objects.js";
import type { Landing, LandingRequest } from "../worktree/contract.js";
import { allOwned, type OwnedWorktree } from "../worktree/owned.js";

/**
 * The task that this one must let go first. A task only ever yields to an older turn than its own,
 * and age is a total order, so no two can wait for each other.
 */
export async function turnAhead(
  owned: OwnedWorktree,
  paths: readonly string[],
  request: Pick<LandingRequest<never>, "keepsTurn" | "turnsElsewhere">,
): Promise<Extract<Landing<never>, { kind: "yielded" }> | null> {
  const { ref } = await owned.repo.target();
  const here = allOwned(owned.repo).flatMap(({ taskId, entry: { turn } }) => (turn ? { ...turn, taskId } : []));
  const elsewhere = (await request.turnsElsewhere?.())?.filter(({ taskId }) => taskId !== owned.taskId) ?? [];
  const turns = [...here, ...elsewhere]
    .filter(({ target }) => target === ref)
    .sort((a, b) => a.since - b.since || (a.taskId < b.taskId ? -1 : 1));
  for (const turn of turns) {
    if (turn.taskId === owned.taskId) return null;
    const shared = turn.paths.filter((held) => paths.some((path) => overlaps(path, held)));
    if (shared.length > 0 && (await request.keepsTurn(turn.taskId)))
      return { kind: "yielded", to: turn.taskId, paths: shared };
  }
  return null;
}
