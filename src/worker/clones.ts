import { join } from "node:path";
import type { Project } from "../api/project.js";
import { digest } from "../system/digest.js";
import type { Clone } from "../worktree/clone.js";
import type { Crew } from "./crew.js";

/** A project as this machine has it. Where runs go to hosts, each machine, the dispatcher's too, works in its own clone. */
export function locateProject(
  { home, settings }: Pick<Crew, "home" | "settings">,
  project: Project,
): { project: Project; clone?: Clone } {
  const url = project.repo_url;
  if (settings.launcher.kind === "local" || url === null) return { project };
  const folder = join(settings.clonesFolder ?? `${home.root}-clones`, `${project.id}-${digest(url).slice(0, 8)}`);
  const repo_path = join(folder, project.repo_dir ?? "");
  return {
    project: { ...project, repo_path, worktree_root: `${folder}.worktrees`, push: true },
    clone: { url, folder, branch: project.target_branch, timeoutMs: settings.limits.gitTimeoutMs },
  };
}
