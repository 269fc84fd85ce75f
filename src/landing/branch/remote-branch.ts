import { type Commit, contains, resolveCommit } from "../../git/objects.js";
import type { BranchDelivery, Unreachable } from "../../worktree/branch-delivery.js";
import type { OwnedWorktree } from "../../worktree/owned.js";
import type { Repo } from "../../worktree/repo.js";
import { requireUpstream, runFetch } from "../../worktree/target.js";
import { pushFrom, pushRefusal } from "../push.js";

/** Keeps the branch's last known tip after the remote has deleted it. */
export async function trackingRef(repo: Repo, branch: string): Promise<string> {
  return `refs/remotes/${(await requireUpstream(repo)).remote}/${branch}`;
}

/** The branch's tip on the remote, or null if it is not there. */
export async function fetchBranch(
  repo: Repo,
  branch: string,
): Promise<{ kind: "fetched"; tip: Commit | null } | Unreachable> {
  const { remote } = await requireUpstream(repo);
  const [source, ref] = [`refs/heads/${branch}`, await trackingRef(repo, branch)];
  const listed = await repo.git.run(["ls-remote", "--exit-code", "--", remote, source]);
  if (listed.code === 2) return { kind: "fetched", tip: null };
  let result = listed;
  if (listed.code === 0) {
    const known = await resolveCommit(repo.git, ref);
    if (known && listed.stdout.startsWith(known.commit)) return { kind: "fetched", tip: known };
    const fetch = () => runFetch(repo, remote, [`+${source}:${ref}`]);
    result = await repo.lock("fetch", fetch);
    // A fetch fails on a worktree that is half added.
    if (result.code !== 0 && !result.timedOut) result = await repo.lock("fetch", () => repo.lock("metadata", fetch));
  }
  if (result.code === 0) return { kind: "fetched", tip: await resolveCommit(repo.git, ref) };
  return { kind: "unreachable", reason: `Cannot reach ${remote}: git ${repo.git.explain(result)}` };
}

export async function pushBranch(
  owned: OwnedWorktree,
  commit: string,
  branch: string,
): ReturnType<BranchDelivery["push"]> {
  const { repo } = owned;
  const upstream = await requireUpstream(repo);
  const { remote } = upstream;
  const result = await pushFrom(owned, upstream, [], [`${commit}:refs/heads/${branch}`]);
  if (result.code === 0) return { kind: "pushed" };

  // A failed push may still have arrived, so the remote is asked rather than the message read.
  const found = await fetchBranch(repo, branch);
  if (found.kind === "unreachable") return found;
  if (found.tip && (await contains(repo.git, found.tip.commit, commit))) return { kind: "pushed" };
  if (found.tip && !(await contains(repo.git, commit, found.tip.commit))) {
    return { kind: "unreachable", reason: `Somebody pushed to ${branch} at the same moment.` };
  }
  if (result.code === null) {
    return { kind: "unreachable", reason: `\`git push\` to ${remote} ${repo.git.explain(result)}` };
  }
  return pushRefusal(result, { remote, branch }, "Give git the credentials of someone who may push there.");
}
