import { type Commit, contains, differences, requireCommit, SigningError } from "../git/objects.js";
import { crashPoint } from "../system/crash-point.js";
import { CrewError } from "../system/errors.js";
import { clipMiddle, listSome } from "../system/text.js";
import { branchTip, disorderOf, moveTo } from "./branch.js";
import type { Accepted } from "./contract.js";
import { create } from "./create.js";
import { signsCommits } from "./discover.js";
import { filesWithMarkers, markerProblem } from "./markers.js";
import { withoutProvisioned } from "./provision/history.js";
import { hasCommitHooks } from "./provision/setup.js";
import { mend } from "./repair.js";
import { rescueCommits, rescueWorktree } from "./rescue.js";
import type { Site } from "./site.js";
import { meetingPoint, type Snapshot, takeSnapshot, undeclaredRepositories } from "./snapshot.js";
import { buriedMoves, reclaimTarget } from "./stray-commits.js";
import { nestedProblem, strandedCommits, unsavableFiles } from "./submodules.js";

export async function accept(site: Site, message: string): Promise<Accepted> {
  try {
    if (!site.present) return await remake(site);
    const notes = await mend(site);
    const snapshot = await stagedSnapshot(site);
    const base = snapshot.head && (await meetingPoint(site, snapshot.head));
    const disorder = disorderOf(site, snapshot);
    if (disorder || !snapshot.head || !base) return await putBack(site, snapshot, disorder);
    notes.push(...(await reclaimTarget(site.repo)), ...(await buriedMoves(site)));
    const problems = await objections(site, snapshot, base);
    if (problems.length > 0) return { kind: "correctable", problem: [...problems, ...notes].join("\n") };
    if (snapshot.omitted.length > 0) {
      notes.push(`Left out, since set-up or copy_files put them there: ${listSome(snapshot.omitted, 10)}.`);
    }
    const { tip } = site.entry;
    if (!(await contains(site.git, snapshot.head, tip))) {
      const rescue = await rescueCommits(site, [tip], "The task's branch was rewritten. This is how it stood before.");
      notes.push(`The branch was rewritten. Its earlier commits are in ${rescue}.`);
    }
    return await commitAll(site, snapshot, { commit: snapshot.head, tree: snapshot.headTree ?? "" }, message, notes);
  } catch (error) {
    if (error instanceof CrewError && !site.repo.host.signal?.aborted)
      return { kind: "failed", problem: error.message };
    throw error;
  }
}

/** What an agent has to mend before these files can be committed. */
export async function objections(site: Site, snapshot: Snapshot, base: string): Promise<string[]> {
  const [marked, changes] = await Promise.all([
    filesWithMarkers(site.git, base, snapshot.tree),
    differences(site.git, base, snapshot.tree),
  ]);
  const undeclared = await undeclaredRepositories(site, changes);
  return [
    ...(marked.length > 0 ? [markerProblem(marked)] : []),
    ...undeclared.map((path) => nestedProblem(site, path)),
    ...(await unsavableFiles(site, snapshot)),
    ...(await strandedCommits(
      site,
      changes.filter(({ path }) => !undeclared.includes(path)),
    )),
  ];
}

async function stagedSnapshot(site: Site): Promise<Snapshot> {
  const snapshot = await takeSnapshot(site, { thorough: true, stage: true });
  if (snapshot.head !== null || snapshot.branch !== site.branch) return snapshot;
  await branchTip(site);
  return takeSnapshot(site, { thorough: true, stage: true });
}

async function commitAll(
  site: Site,
  snapshot: Snapshot,
  head: Commit,
  message: string,
  notes: string[],
): Promise<Accepted> {
  let tip = await vet(site, head);
  let { tree } = snapshot;
  // A hook that formats files without staging them leaves more to commit. One that never stops is not followed.
  for (let round = 0; round < 2 && tree !== tip.tree; round++) {
    crashPoint("commit:before");
    const input = message.replaceAll("\0", "").trim() || "Save the task's work";
    const result = await site.gitWithHooks.run(["commit", "-q", "--cleanup=whitespace", "--file=-"], { input });
    if (result.code === 1) {
      const said = clipMiddle(`${result.stdout}${result.stderr}`.trim(), 8000) || "It gave no reason.";
      return {
        kind: "correctable",
        problem: `One of the repository's hooks refused the commit.\n${said}`,
        byHook: true,
      };
    }
    if (result.code !== 0) {
      const hint = result.timedOut && hasCommitHooks(site) ? " A commit hook may also be what hangs." : "";
      const explanation = site.git.explain(result) + hint;
      throw signsCommits(site.repo) ? new SigningError(explanation) : new CrewError(`\`git commit\` ${explanation}`);
    }
    crashPoint("commit:after");
    const made = await requireCommit(site.git, site.ref);
    if (made.tree === tree) site.update({ tip: made.commit, conflict: null });
    tip = await vet(site, made);
    tree = hasCommitHooks(site) ? (await takeSnapshot(site, { stage: true })).tree : tip.tree;
  }
  if (site.entry.conflict) site.update({ conflict: null });
  return { kind: "committed", ...tip, clean: tree === tip.tree, notes };
}

/** Rids the branch of provisioned files that an agent or a hook committed, and records its tip as Crew's. */
export async function vet(site: Site, head: Commit): Promise<Commit> {
  if (head.commit === site.entry.tip) return head;
  const commit = await withoutProvisioned(site, head.commit, signsCommits(site.repo));
  if (commit !== head.commit) {
    await site.repo.git.text(["update-ref", "-m", "crew: leave out provisioned files", site.ref, commit, head.commit]);
  }
  site.update({ tip: commit });
  return commit === head.commit ? head : requireCommit(site.repo.git, commit);
}

async function putBack(site: Site, snapshot: Snapshot, disorder: string | null): Promise<Accepted> {
  const problem = disorder ?? "The task's branch was given a history that has nothing in common with the target.";
  const rescue = await rescueWorktree(site, snapshot, problem);
  const notes = await reclaimTarget(site.repo);
  await moveTo(site, snapshot, disorder ? (await branchTip(site)).commit : site.entry.tip);
  return { kind: "rescued", problem: [problem, ...notes].join(" "), rescue };
}

async function remake(site: Site): Promise<Accepted> {
  const problem = "The worktree's folder was deleted, and with it whatever was not committed.";
  const notes = await reclaimTarget(site.repo);
  const rescue = await rescueCommits(site, [(await branchTip(site)).commit], problem);
  const unready = await create(site, false);
  if (unready) return { kind: "failed", problem: `${problem} ${unready.reason}` };
  return { kind: "rescued", problem: [problem, ...notes].join(" "), rescue };
}
