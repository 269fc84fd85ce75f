import { realpathSync } from "node:fs";
import { join } from "node:path";
import type { CrewApi, Output } from "../api/actions.js";
import type { Project } from "../api/project.js";
import { allTasks } from "../app/queries/tasks.js";
import { CrewError } from "../system/errors.js";
import { isInside } from "../system/files.js";
import { clip, listSome, shortId } from "../system/text.js";

const ID_LENGTH = 36;

/** The id of the task that a unique prefix names. */
export async function findTaskId(api: CrewApi, given: string): Promise<string> {
  const prefix = given.trim().toLowerCase();
  const missing = new CrewError(`No task's id starts with "${clip(given, 80)}". See them with: crew list --all`);
  if (!/^[0-9a-f-]{1,36}$/.test(prefix)) throw missing;
  if (prefix.length === ID_LENGTH) return prefix;
  // Another board may ignore the filter.
  const found = (await allTasks(api, { id_prefix: prefix })).filter(({ id }) => id.startsWith(prefix));
  const [task, second] = found;
  if (!task) throw missing;
  if (!second) return task.id;
  const choices = listSome(found.map(({ id, title }) => `${shortId(id)} (${clip(title, 40)})`));
  throw new CrewError(`Several tasks start with "${prefix}": ${choices}. Give more of the id.`);
}

/** The task that a unique prefix names, with its sessions and events. */
export async function findTask(api: CrewApi, given: string): Promise<Output<"gettask">> {
  return api.call("gettask", { id: await findTaskId(api, given) });
}

/** The project that is named, else the one whose repository holds the current folder, else the only one. */
export async function findProject(api: CrewApi, given?: string, how = "with --project"): Promise<Project> {
  const { projects } = await api.call("listprojects", {});
  if (projects.length === 0) throw new CrewError("There is no project yet. Register one with: crew project add PATH");
  const found = given === undefined ? impliedProject(projects) : projects.find(({ id }) => id === given);
  if (found) return found;
  const ids = projects.map(({ id }) => id);
  const problem = given === undefined ? `Name a project ${how}` : `There is no project "${clip(given, 80)}"`;
  throw new CrewError(`${problem}. The projects are: ${listSome(ids, 20)}.`);
}

function impliedProject(projects: Project[]): Project | undefined {
  if (projects.length === 1) return projects[0];
  const here = realPath(".");
  const [nearest] = projects
    .flatMap((project) =>
      [project.repo_path, project.worktree_root ?? join(project.repo_path, ".worktrees")]
        .map((folder) => ({ project, folder: realPath(folder) }))
        .filter(({ folder }) => here !== undefined && folder !== undefined && isInside(folder, here)),
    )
    .sort((a, b) => (b.folder?.length ?? 0) - (a.folder?.length ?? 0));
  return nearest?.project;
}

/** Undefined for a folder that is gone, or that is on another machine. */
export function realPath(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}
