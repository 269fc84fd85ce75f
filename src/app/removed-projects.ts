import { resolve } from "node:path";
import { type Project, projectSchema } from "../api/project.js";
import { repositoryOf } from "../landing/environment.js";
import type { Crew } from "../task/crew.js";
import { realPath } from "./queries.js";

/** The projects that have worktrees in a repository. Each that the board no longer has gets the default settings. */
export async function projectsInRepository(crew: Crew, path: string): Promise<Project[]> {
  const standIn = (id: string) => projectSchema.parse({ id, repo_path: resolve(path) });
  const ids = await repositoryOf(crew, standIn("removed")).projects();
  const { projects } = await crew.api.call("listprojects", {});
  const isHere = (project: Project) => realPath(project.repo_path) === realPath(path);
  const find = (id: string) => projects.find((project) => project.id === id && isHere(project)) ?? standIn(id);
  // With no worktree left, the repository may still hold rescues.
  return (ids.length > 0 ? ids : ["removed"]).map(find);
}

/** The one worktree in these projects whose id starts with `prefix`, if the board no longer has its task. */
export async function findDeletedTask(crew: Crew, projects: readonly Project[], prefix: string) {
  const found: { project: Project; taskId: string }[] = [];
  for (const project of projects) {
    const owners = await repositoryOf(crew, project)
      .owners()
      .catch(() => []);
    for (const taskId of owners) if (taskId.startsWith(prefix.toLowerCase())) found.push({ project, taskId });
  }
  const [only, second] = found;
  if (!only || second || prefix === "") return undefined;
  const { tasks } = await crew.api.call("listtasks", { id_prefix: only.taskId });
  return tasks.length === 0 ? only : undefined;
}
