import { namesakeOnRemote } from "../../git/branches.js";
import { contains, resolveCommit } from "../../git/objects.js";
import type { BranchDelivery } from "../../worktree/branch-delivery.js";
import { findOwned } from "../../worktree/owned.js";
import type { Repo } from "../../worktree/repo.js";
import { requireOwned, trialMerge } from "../prepare-merge.js";
import { confirm, find, holdsDropped } from "./branch-status.js";
import { catchUp } from "./catch-up.js";
import { pushBranch, trackingRef } from "./remote-branch.js";

export function branchDelivery(load: () => Promise<Repo>): BranchDelivery {
  const worktreeOf = async (taskId: string) => requireOwned(await load(), taskId);
  return {
    async upstream() {
      const repo = await load();
      const { upstream, branch } = await repo.target();
      const found = upstream ?? namesakeOnRemote(repo.config, branch);
      return found && { ...found, followed: upstream !== null };
    },
    catchUp: async (taskId, remote, { all = false } = {}) => catchUp(await worktreeOf(taskId), remote, all),
    holdsDropped: async (remote) => holdsDropped(await load(), remote),
    tryMerge: async (taskId) => trialMerge(await worktreeOf(taskId)),
    push: async (taskId, commit, branch) => pushBranch(await worktreeOf(taskId), commit, branch),
    find: async (remote) => find(await load(), remote),
    confirm: async (remote, commit) => confirm(await load(), remote, commit),
    async settle(taskId, { branch, head }, commit) {
      const repo = await load();
      const owned = findOwned(repo, taskId);
      const tip = owned && (await resolveCommit(repo.git, owned.ref));
      if (owned && tip && head && (await contains(repo.git, head, tip.commit))) {
        owned.update({ landings: [...owned.entry.landings, { commit, tip: tip.commit }] });
      }
      await repo.git.run(["update-ref", "-d", await trackingRef(repo, branch)]);
    },
  };
}
