import { ApiError } from "../../api/errors.js";
import { type Provenance, projectSchema } from "../../api/project.js";
import { listSome, shortId } from "../../system/text.js";
import { type Context, definedOnly, type Handlers } from "../context.js";
import { hasActiveRun } from "../records/sessions.js";
import { findProject, listProjects, requireProject, saveProject } from "../records/settings.js";
import { addEvent, findTask, saveTask, selectTasks } from "../records/tasks.js";

/** A running worker has already read these, and would go on using the old values. */
const FIXED_DURING_RUN = ["repo_path", "repo_url", "repo_dir", "deploy_type", "deploy_slug"] as const;

export const projectHandlers: Handlers<
  "createproject" | "updateproject" | "deleteproject" | "listprojects" | "setprovenance" | "getprovenance"
> = {
  createproject({ store }, input) {
    if (findProject(store, input.id)) {
      throw new ApiError("conflict", `The project ${input.id} already exists. Update it, or choose another id.`);
    }
    const project = projectSchema.parse(input);
    saveProject(store, project);
    return { project };
  },

  updateproject(context, input) {
    const old = requireProject(context.store, input.id);
    const project = projectSchema.parse({ ...old, ...definedOnly(input) });
    const changed = FIXED_DURING_RUN.filter((field) => project[field] !== old[field]);
    if (changed.length > 0 && hasActiveRun(context, "t.project", old.id)) {
      const problem = `Cannot change ${changed.join(", ")} of ${old.id} while one of its tasks has an active run.`;
      throw new ApiError("conflict", `${problem} Wait for the runs to finish, or recover or park those tasks first.`);
    }
    saveProject(context.store, project);
    return { project };
  },

  deleteproject(context, { id }) {
    const { store } = context;
    const project = requireProject(store, id);
    const dependants = selectTasks(
      store,
      `WHERE t.project != ? AND t.id IN
         (SELECT task_id FROM tasks dep CROSS JOIN deps ON dep_id = dep.id WHERE dep.project = ?)`,
      id,
      id,
    );
    // Foreign keys take its tasks, sessions, events, provenance and tokens with it.
    store.run("DELETE FROM projects WHERE id = ?", id);
    store.run("DELETE FROM config WHERE instr(key, ?) = 1", `playtest.${id}.`);
    for (const entry of dependants) {
      const gone = entry.task.deps.filter((dep) => !findTask(store, dep));
      entry.task.deps = entry.task.deps.filter((dep) => !gone.includes(dep));
      const message = `No longer waits for ${listSome(gone.map(shortId))}: the project ${id} was deleted.`;
      addEvent(context, entry, { type: "note", message });
      saveTask(store, entry);
    }
    return { project };
  },

  listprojects: ({ store }) => ({ projects: listProjects(store) }),

  setprovenance(context, { project, source_commit }) {
    requireProjectAccess(context, project);
    const published_at = context.now.toISOString();
    context.store.run("REPLACE INTO provenance VALUES (?, ?, ?)", project, source_commit, published_at);
    return { provenance: { project, source_commit, published_at } };
  },

  getprovenance(context, { project }) {
    requireProjectAccess(context, project);
    const sql = "SELECT project, source_commit, published_at FROM provenance WHERE project = ?";
    return { provenance: context.store.get<Provenance>(sql, project) ?? null };
  },
};

function requireProjectAccess({ store, caller }: Context, project: string): void {
  if (caller.project && caller.project !== project) {
    throw new ApiError("forbidden", `The token ${caller.name} reaches only the project ${caller.project}.`);
  }
  requireProject(store, project);
}
