import { ApiError } from "../../api/errors.js";
import { type Project, projectSchema } from "../../api/project.js";
import type { Store } from "../store.js";

// Reading through the schema gives a stored project the default of any field that was added since.

export function listProjects(store: Store): Project[] {
  return store.records("SELECT record FROM projects ORDER BY rowid").map((record) => projectSchema.parse(record));
}

export function findProject(store: Store, id: string): Project | undefined {
  return projectSchema.optional().parse(store.record("SELECT record FROM projects WHERE id = ?", id));
}

export function requireProject(store: Store, id: string): Project {
  const project = findProject(store, id);
  if (!project) throw new ApiError("not_found", "Project not found.");
  return project;
}

export function saveProject(store: Store, project: Project): void {
  store.run(
    "INSERT INTO projects VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record",
    project.id,
    JSON.stringify(project),
  );
}

export function readConfig(store: Store): Record<string, string> {
  const rows = store.all<{ key: string; value: string }>("SELECT key, value FROM config ORDER BY key");
  return Object.fromEntries(rows.map(({ key, value }) => [key, value]));
}

export function saveConfig(store: Store, key: string, value: string): void {
  if (value.trim() === "") {
    store.run("DELETE FROM config WHERE key = ?", key);
    return;
  }
  store.run(
    "INSERT INTO config VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value WHERE value != excluded.value",
    key,
    value,
  );
}
