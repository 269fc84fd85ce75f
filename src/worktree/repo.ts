import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Project } from "../api/project.js";
import { Git, type GitHost } from "../git/git.js";
import { withLock } from "../system/lock.js";
import { discover, type Layout } from "./discover.js";
import { Registry } from "./registry.js";
import { findTarget, type TargetBranch } from "./target.js";

/** What every part of the lifecycle knows about one project's repository. */
export interface Repo extends Layout {
  project: Project;
  host: GitHost;
  root: string;
  /** Crew's own folder in the shared git dir. */
  crewDir: string;
  registry: Registry;
  target(): Promise<TargetBranch>;
  /** Locks are taken in the order `landing`, `move` or `fetch`, `metadata`; `train` alone. None is re-entrant. */
  lock<T>(name: string, work: () => Promise<T>): Promise<T>;
  /** The same repository without the host's signal, for what must be finished after a cancellation. */
  uncancellable(): Repo;
  /** The same repository with another worktree root, for a task that began before the root was changed. */
  withRoot(root: string): Repo;
}

export async function loadRepo(project: Project, host: GitHost): Promise<Repo> {
  return assemble(project, host, await discover(project.repo_path, host));
}

function assemble(project: Project, host: GitHost, layout: Layout): Repo {
  const root = realPlace(resolve(project.worktree_root ?? join(layout.top, ".worktrees")));
  const crewDir = join(layout.commonDir, "crew");
  return {
    ...layout,
    project,
    host,
    root,
    crewDir,
    registry: new Registry(root),
    target: remembered(() => findTarget(layout, project)),
    lock: (name, work) => withLock(join(crewDir, "locks", encodeURIComponent(name)), work, host.signal),
    withRoot: (other) => assemble({ ...project, worktree_root: other }, host, layout),
    uncancellable() {
      const withoutSignal: GitHost = {
        scope: host.scope,
        timeoutMs: host.timeoutMs,
        env: host.env,
        run: (...args) => host.run(...args),
        warn: (message) => host.warn(message),
        addSecrets: (values) => host.addSecrets(values),
      };
      return assemble(project, withoutSignal, {
        ...layout,
        git: new Git(withoutSignal, layout.git.cwd, layout.git.env, layout.git.memory),
      });
    },
  };
}

/** Keeps a success. After a failure it asks again, since the user may have mended the cause. */
export function remembered<T>(load: () => Promise<T>): () => Promise<T> {
  let kept: Promise<T> | undefined;
  return () => {
    kept ??= load().catch((error: unknown) => {
      kept = undefined;
      throw error;
    });
    return kept;
  };
}

/** Resolves the symlinks in a path whose end may not exist yet: git records real paths. */
function realPlace(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(realPlace(dirname(path)), basename(path));
}
