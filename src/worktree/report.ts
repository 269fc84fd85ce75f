import { changedPaths, describeChange, requireCommit, resolveCommit } from "../git/objects.js";
import { objections } from "./accept.js";
import { disorderOf } from "./branch.js";
import type { Change, WorktreeEntry, WorktreeStatus } from "./contract.js";
import type { Repo } from "./repo.js";
import { allSites, findSite, type Site } from "./site.js";
import { meetingPoint, type Snapshot, takeSnapshot } from "./snapshot.js";
import { targetTip } from "./target.js";

export function listWorktrees(repo: Repo): WorktreeEntry[] {
  return allSites(repo)
    .filter((site) => !site.isThrowaway && site.entry.project === repo.project.id)
    .map(describe);
}

export async function statusOf(repo: Repo, taskId: string): Promise<WorktreeStatus | null> {
  const site = findSite(repo, taskId);
  if (!site) return null;
  const [tip, target, snapshot] = await Promise.all([resolveCommit(repo.git, site.ref), targetTip(repo), look(site)]);
  const counts =
    tip && (await repo.git.text(["rev-list", "--left-right", "--count", `${tip.commit}...${target.commit}`]));
  const [ahead = 0, behind = 0] = counts?.split("\t").map(Number) ?? [];
  const uncommitted = snapshot ? await changedPaths(repo.git, snapshot.head ?? site.entry.tip, snapshot.tree) : [];
  const problems = await problemsOf(site, snapshot);
  return { ...describe(site), head: tip?.commit ?? null, ahead, behind, uncommitted, problems };
}

export async function inspect(repo: Repo, taskId: string): Promise<Change | null> {
  const site = findSite(repo, taskId);
  if (!site) return null;
  const snapshot = await look(site);
  const head = snapshot?.head ?? (await resolveCommit(repo.git, site.ref))?.commit ?? site.entry.tip;
  const base = (await meetingPoint(site, head)) ?? site.entry.base;
  return describeChange(site.gitIfUsable, base, head, snapshot?.tree);
}

export async function show(repo: Repo, revision: string): Promise<Change> {
  const { commit } = await requireCommit(repo.git, revision);
  const parent = await resolveCommit(repo.git, `${commit}^`);
  return describeChange(repo.git, parent?.commit ?? (await repo.git.text(["mktree"])), commit);
}

export async function recentSubjects(repo: Repo, count: number): Promise<string[]> {
  const { commit } = await targetTip(repo);
  const args = ["rev-list", "--no-merges", "--no-commit-header", "--format=%s", `--max-count=${count}`, commit];
  return (await repo.git.recall(args)).split("\n").filter(Boolean);
}

function describe(site: Site): WorktreeEntry {
  const { taskId, path, branch, present } = site;
  return { taskId, path, branch, present, turn: site.entry.turn?.paths ?? [] };
}

/** Until set-up has ended, nobody can say which files are provisioned, so none is shown. */
async function look(site: Site): Promise<Snapshot | null> {
  const { stage, beforeSetup, moving } = site.entry;
  return site.usable && stage !== "creating" && !beforeSetup && !moving ? takeSnapshot(site, { thorough: true }) : null;
}

async function problemsOf(site: Site, snapshot: Snapshot | null): Promise<string[]> {
  const fix = `\`crew worktree prepare ${site.taskId}\``;
  if (!site.present) return [`The folder is gone. ${fix} makes it again from the branch.`];
  if (!snapshot) return [`The worktree is not ready. Unless a worker is busy with it, ${fix} finishes it.`];
  const disorder = disorderOf(site, snapshot);
  const base = (snapshot.head && (await meetingPoint(site, snapshot.head))) ?? site.entry.base;
  return [...(disorder ? [disorder] : []), ...(await objections(site, snapshot, base))];
}
