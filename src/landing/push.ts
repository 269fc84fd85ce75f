import type { Upstream } from "../git/branches.js";
import { contains } from "../git/objects.js";
import { crashPoint } from "../system/crash-point.js";
import { clipMiddle } from "../system/text.js";
import type { Merged, MoveResult } from "../worktree/contract.js";
import type { OwnedWorktree } from "../worktree/owned.js";
import { anchorRemote, fetchTarget, targetTip } from "../worktree/target.js";

/**
 * Pushes without force. It runs in the task's worktree, where set-up has installed the pre-push hook.
 * The same atomic push uses up `permit`, so the remote itself refuses it once that ref has been withdrawn.
 */
export async function push(
  owned: OwnedWorktree,
  upstream: Upstream,
  merged: Merged,
  permit?: string,
  isRetry = false,
): Promise<MoveResult> {
  const { repo } = owned;
  const { remote, branch } = upstream;
  const options = ["--porcelain", "--no-follow-tags", "--recurse-submodules=no"];
  if (permit) options.push("--atomic", `--force-with-lease=${permit}:${merged.commit}`);
  const refspecs = [`${merged.commit}:refs/heads/${branch}`, ...(permit ? [`:${permit}`] : [])];
  const config = [...anchorRemote(repo, upstream), `remote.${remote}.mirror=false`];
  crashPoint("push:before");
  const result = await owned.gitWithHooks.run(["push", ...options, "--", remote, ...refspecs], { config });
  crashPoint("push:after");
  if (result.code === 0) {
    // Git notes the push in the tracking branch only where the remote's fetch setting covers it.
    await repo.git.run(["update-ref", (await repo.target()).ref, merged.commit, merged.base]);
    return { kind: "arrived" };
  }

  // A failed push may still have arrived, so the remote is asked rather than the message read.
  const unreachable = await fetchTarget(repo);
  if (unreachable) return { kind: "unreachable", reason: unreachable };
  const { commit: tip } = await targetTip(repo);
  if (await contains(repo.git, tip, merged.commit)) return { kind: "arrived" };
  if (tip !== merged.base) return { kind: "overtaken" };
  const withdrawn = permit && (await repo.git.run(["ls-remote", "--exit-code", "--", remote, permit])).code === 2;
  if (withdrawn) return { kind: "overtaken" };
  if (result.code === null)
    return { kind: "unreachable", reason: `\`git push\` to ${remote} ${repo.git.explain(result)}` };
  // Neither the remote nor a hook said no: the connection broke, or this user may read but not write.
  if (result.code !== 1 && !isRetry) return push(owned, upstream, merged, permit, true);
  const verdict = /^!\t.*\t(.*)$/m.exec(result.stdout)?.[1];
  const said = clipMiddle([verdict, result.stderr.trim()].filter(Boolean).join("\n"), 4000);
  const reason =
    verdict || result.code !== 1
      ? `${remote} refused the push to ${branch}. Allow this user to push there, or set the project's target_branch or push.`
      : `The pre-push hook refused the push to ${branch}. Mend what it reports, and add it to the project's checks.`;
  return { kind: "refused", reason: `${reason}\n${said}` };
}
