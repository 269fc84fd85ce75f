import { existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname } from "node:path";
import type { Project } from "../api/project.js";
import { gitEnvironment } from "../git/environment.js";
import { Git, type GitHost } from "../git/git.js";
import { CrewError } from "../system/errors.js";
import { withLock } from "../system/lock.js";
import { removeTree } from "../system/remove.js";
import { fetchTarget, loadRepo } from "./repo.js";
import { sharedWork } from "./shared-work.js";

export interface Clone {
  url: string;
  folder: string;
  /** Null means the remote's default. */
  branch: string | null;
  timeoutMs: number;
}

/** Makes the clone if it is not there. It appears whole or not at all. */
export async function ensureClone({ url, folder, branch, timeoutMs }: Clone, host: GitHost): Promise<void> {
  if (existsSync(folder)) return;
  mkdirSync(dirname(folder), { recursive: true, mode: 0o700 });
  const git = new Git({ ...host, timeoutMs }, dirname(folder), gitEnvironment(host.env));
  const draft = `${folder}.draft`;
  async function clone(): Promise<void> {
    if (existsSync(folder)) return;
    removeTree(draft);
    const options = ["-q", "--no-local", "--origin=origin", ...(branch ? [`--branch=${branch}`] : [])];
    const result = await git.run(["clone", ...options, "--", url, draft]);
    if (result.code === 0) return renameSync(draft, folder);
    const fix = "Mend the project's repo_url, or give this machine's git the credentials for it.";
    throw new CrewError(`Cannot clone ${url}: git ${git.explain(result)}\n${fix}`);
  }
  await withLock(`${folder}.lock`, clone, host.signal);
}

/** A clone's files are those of the day it was made, and the project's folder may have come or moved since. */
export async function ensureProjectFolder({ url, folder }: Clone, project: Project, host: GitHost): Promise<void> {
  if (existsSync(project.repo_path)) return;
  const repo = await loadRepo({ ...project, repo_path: folder }, host);
  const unreachable = await fetchTarget(repo);
  if (unreachable) throw new CrewError(unreachable);
  await sharedWork(async () => repo).refresh();
  if (existsSync(project.repo_path)) return;
  const fix = `Push it there, or: crew project set ${project.id} repo_dir FOLDER`;
  throw new CrewError(`The target branch of ${url} has no folder ${project.repo_dir}. ${fix}`);
}
