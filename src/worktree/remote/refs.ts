import { existsSync } from "node:fs";
import { join } from "node:path";
import type { GitResult } from "../../git/git.js";
import { clipMiddle } from "../../system/text.js";
import type { Repo } from "../repo.js";
import { requireUpstream, runFetch } from "../target.js";
import type { RemoteFailure, RemoteRef } from "./contract.js";

const TRIES = 3;

/** Named for its commit, so no push can replace what another has pushed. The board says which one counts. */
export const workRef = (taskId: string, commit: string) => `refs/crew/tasks/${taskId}/${commit}`;
export const permitRef = (taskId: string, sessionId: string) => `refs/crew/landing/${taskId}/${sessionId}`;

/** Pushes Crew's own refs. They are no branch, so the pre-push hook, which may run a whole suite, is left for landing. */
export async function pushRefs(repo: Repo, refspecs: readonly string[]): Promise<RemoteFailure | null> {
  if (refspecs.length === 0) return null;
  const { remote } = await requireUpstream(repo);
  const options = ["-q", "--atomic", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"];
  const advice = "Let each host push and delete refs under refs/crew/.";
  return withRemote(repo, "push", advice, () => repo.git.run(["push", ...options, "--", remote, ...refspecs]));
}

/** Brings the commits, and writes only those refs that a refspec names. */
export async function fetchRefs(repo: Repo, refspecs: readonly string[]): Promise<RemoteFailure | null> {
  if (refspecs.length === 0) return null;
  const { remote } = await requireUpstream(repo);
  const fetch = () => runFetch(repo, remote, refspecs);
  const advice =
    "If repo_url has changed, copy refs/crew/* from the old remote. If the ref was deleted, push it back from the host that made it, or file the task again.";
  // A fetch reads every worktree's HEAD, and fails on one that is being added.
  return withRemote(repo, "fetch", advice, () => repo.lock("fetch", () => repo.lock("metadata", fetch)));
}

/** What the pre-push hook of Git LFS would have sent. */
export async function pushLargeFiles(repo: Repo, commits: readonly string[]): Promise<RemoteFailure | null> {
  if (commits.length === 0 || !existsSync(join(repo.commonDir, "lfs", "objects"))) return null;
  const { remote } = await requireUpstream(repo);
  return withRemote(repo, "lfs push", "Let each host upload to its LFS store.", () =>
    repo.git.run(["lfs", "push", remote, ...commits]),
  );
}

export async function listRefs(repo: Repo): Promise<RemoteRef[] | RemoteFailure> {
  const { remote } = await requireUpstream(repo);
  const listed = await repo.git.run(["ls-remote", "--", remote, "refs/crew/tasks/*", "refs/crew/landing/*"]);
  if (listed.code !== 0) return unreachable(repo, remote, "ls-remote", listed);
  return [...listed.stdout.matchAll(/\t(refs\/crew\/(tasks|landing)\/([^/\s]+)\/(\S+))/g)].map(
    ([, ref = "", space, taskId = "", last = ""]) =>
      space === "tasks"
        ? { kind: "work", ref, taskId, commit: last }
        : { kind: "permit", ref, taskId, sessionId: last },
  );
}

/** A command counts as refused only if it fails again and again while the remote answers. */
async function withRemote(repo: Repo, name: string, advice: string, run: () => Promise<GitResult>) {
  const { remote } = await requireUpstream(repo);
  for (let tries = 1; ; tries++) {
    const result = await run();
    if (result.code === 0) return null;
    const answers = result.code !== null && (await repo.git.run(["ls-remote", "--", remote, "HEAD"])).code === 0;
    if (!answers) return unreachable(repo, remote, name, result);
    if (tries < TRIES) continue;
    const reason = `${remote} refused \`git ${name}\`. ${advice}\n${clipMiddle(result.stderr.trim(), 600)}`;
    return { kind: "refused", reason } satisfies RemoteFailure;
  }
}

function unreachable(repo: Repo, remote: string, name: string, result: GitResult): RemoteFailure {
  return { kind: "unreachable", reason: `Cannot reach ${remote}: \`git ${name}\` ${repo.git.explain(result)}` };
}
