import { CrewError } from "../../system/errors.js";
import { cleanup } from "../cleanup.js";
import { describeChange, requireCommit, resolveCommit } from "../git/objects.js";
import { mend } from "../mend.js";
import { prepare } from "../prepare.js";
import type { Repo } from "../repo.js";
import { listRescues, rescueWorktree } from "../rescue.js";
import { ensureRoot } from "../root.js";
import { branchOf, findSite } from "../site.js";
import { takeSnapshot } from "../snapshot.js";
import { fetchTarget, targetTip } from "../target.js";
import type { SharedWork, Trouble, Work } from "./contract.js";
import { fetchRefs, listRefs, pushLargeFiles, pushRefs, workRef } from "./refs.js";

export function sharedWork(load: () => Promise<Repo>): SharedWork {
  return {
    pack: async (taskId) => pack(await load(), taskId),
    send: async (taskId, work, sent) => send(await load(), taskId, work, sent),
    receive: async (taskId, work, sent) => receive(await load(), taskId, work, sent),
    release: async (taskId, known) => release(await load(), taskId, known),
    async inspect(taskId, work) {
      const repo = await load();
      const trouble = await fetchWork(repo, taskId, work);
      if (trouble) throw new CrewError(trouble.reason);
      return describeChange(repo.git, work.base, work.tip, work.tree);
    },
    async prune(isSpent) {
      const repo = await load();
      const refs = await listRefs(repo);
      if (!Array.isArray(refs)) return refs;
      const deletions: string[] = [];
      for (const found of refs) if (await isSpent(found)) deletions.push(`:${found.ref}`);
      return pushRefs(repo, deletions);
    },
    async refresh() {
      const repo = await load();
      const { commit } = await targetTip(repo);
      await repo.lock("clone", () => repo.git.text(["read-tree", "--reset", "-u", commit]));
    },
  };
}

/** Only the accepted tip is known to hold no provisioned file. Whatever came after it travels as a rescue. */
async function pack(repo: Repo, taskId: string): Promise<Work | null> {
  const site = findSite(repo, taskId);
  if (!site || site.entry.stage === "removing") return null;
  const hasFiles = site.present && site.entry.stage !== "creating";
  if (hasFiles) await mend(site);
  const { base, tip, conflict, reverted, turn } = site.entry;
  const work = { base, tip, conflict, reverted, turn, edits: null, tree: (await requireCommit(repo.git, tip)).tree };
  const snapshot = hasFiles ? await takeSnapshot(site, { thorough: true }) : null;
  if (!snapshot || snapshot.tree === work.tree) return work;
  return {
    ...work,
    tree: snapshot.tree,
    edits: await rescueWorktree(site, snapshot, "Uncommitted when a step ended."),
  };
}

async function send(repo: Repo, taskId: string, work: Work | null, sent: Set<string>): Promise<Trouble | null> {
  const own = work && work.tip !== work.base ? [{ ref: workRef(taskId, work.tip), commit: work.tip }] : [];
  const news = [...own, ...(await listRescues(repo, taskId))].filter(({ ref }) => !sent.has(ref));
  // Each ref is named for what it holds, so forcing it replaces nothing but an equal.
  const refspecs = news.map(({ ref, commit }) => `+${commit}:${ref}`);
  const commits = news.map(({ commit }) => commit);
  const trouble = (await pushLargeFiles(repo, commits)) ?? (await pushRefs(repo, refspecs));
  if (!trouble) for (const { ref } of news) sent.add(ref);
  return trouble;
}

async function fetchWork(repo: Repo, taskId: string, { base, tip, edits }: Work): Promise<Trouble | null> {
  const reason = await fetchTarget(repo);
  if (reason) return { kind: "unreachable", reason };
  const lacksTip = tip !== base && !(await resolveCommit(repo.git, tip));
  return fetchRefs(repo, [...(lacksTip ? [workRef(taskId, tip)] : []), ...(edits ? [`+${edits}:${edits}`] : [])]);
}

async function receive(repo: Repo, taskId: string, work: Work | null, sent: Set<string>): Promise<Trouble | null> {
  if (!work) return fetchTarget(repo).then((reason) => (reason ? { kind: "unreachable", reason } : null));
  const trouble = await fetchWork(repo, taskId, work);
  if (trouble) return trouble;
  const { tree, edits, ...fields } = work;
  for (const ref of [workRef(taskId, work.tip), edits ?? []].flat()) sent.add(ref);
  // The target was rewritten under a task that has no commit of its own. It starts from the new tip.
  if (!(await resolveCommit(repo.git, work.tip))) return null;

  // The folder is left for the first step that needs one.
  await ensureRoot(repo);
  const owner = { taskId, project: repo.project.id, repository: repo.commonDir };
  repo.registry.write(taskId, { ...fields, ...owner, stage: "creating" });
  await repo.git.text(["update-ref", `refs/heads/${branchOf(taskId)}`, work.tip]);
  if (!edits) return null;
  const prepared = await prepare(repo, taskId);
  const site = findSite(repo, taskId);
  if (prepared.kind === "unreachable") return prepared;
  if (prepared.kind !== "ready" || !site) {
    throw new CrewError(prepared.kind === "failed" ? prepared.reason : "The worktree could not be made.");
  }
  // The gentle way keeps set-up's edits to tracked files, unless the task has changed those too.
  const gently = await site.git.run(["read-tree", "-m", "-u", work.tip, tree]);
  if (gently.code !== 0) await site.git.text(["read-tree", "--reset", "-u", tree]);
  await site.git.text(["read-tree", "--reset", work.tip]);
  return null;
}

async function release(repo: Repo, taskId: string, known: readonly string[]): Promise<string | null> {
  const removed = await cleanup(repo, taskId);
  if (removed.kind === "kept") return removed.reason;
  const rescue = removed.kind === "removed" && removed.rescue;
  if (rescue && known.includes((await requireCommit(repo.git, rescue)).tree)) {
    await repo.lock("metadata", () => repo.git.text(["update-ref", "-d", rescue]));
  }
  return null;
}
