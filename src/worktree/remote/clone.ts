import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { CrewError } from "../../system/errors.js";
import { withLock } from "../../system/lock.js";
import type { GitHost } from "../contract.js";
import { gitEnvironment } from "../git/environment.js";
import { Git } from "../git/git.js";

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
    rmSync(draft, { recursive: true, force: true });
    const options = ["-q", "--no-local", "--origin=origin", ...(branch ? [`--branch=${branch}`] : [])];
    const result = await git.run(["clone", ...options, "--", url, draft]);
    if (result.code === 0) return renameSync(draft, folder);
    const fix = "Mend the project's repo_url, or give this machine's git the credentials for it.";
    throw new CrewError(`Cannot clone ${url}: git ${git.explain(result)}\n${fix}`);
  }
  await withLock(`${folder}.lock`, clone, host.signal);
}
