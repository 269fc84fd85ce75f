import { type ImportedTask, importedTaskSchema, MAX_IMPORTED_TASKS } from "../api/actions/tasks.js";
import type { CrewApi } from "../api/actions.js";
import { isApiError } from "../api/errors.js";
import { derivedId } from "../system/digest.js";
import { CrewError, describeIssues } from "../system/errors.js";
import { clip, listSome } from "../system/text.js";
import { linkRows, referenceKey, unknownReference } from "./links.js";
import { type Backlog, isNothing, problemAt, type Row } from "./row.js";

const TITLE_CHARS = 160;
const DESCRIPTION_CHARS = 5000;
const BRIEF_CHARS = 200_000;

export interface ImportOptions {
  project: string;
  /** The names of the workflows that the board knows. */
  workflows: readonly string[];
  parked?: boolean;
  dryRun?: boolean;
}

export interface ImportReport {
  /** The open items, in the file's order. */
  tasks: (ImportedTask & { place: string; created: boolean })[];
  closed: number;
  warnings: string[];
}

/** Files a backlog's open items in one transaction. Ids are derived from the items, so a repeat files nothing. */
export async function importBacklog(api: CrewApi, backlog: Backlog, options: ImportOptions): Promise<ImportReport> {
  const { project, workflows, parked, dryRun } = options;
  const warnings = [...backlog.warnings];
  const ids = identify(backlog.rows, project);
  const rows = [...ids.keys()];
  const links = linkRows(rows);
  if (links.size > MAX_IMPORTED_TASKS) {
    throw new CrewError(`it has ${links.size} open items, and ${MAX_IMPORTED_TASKS} is the most. Split it.`);
  }

  const orphans: string[] = [];
  const planned: { place: string; task: ImportedTask }[] = [];
  for (const [row, { after, outside, parent }] of links) {
    const { place, workflow, profile, priority, acceptance } = row;
    if (workflow !== null && !workflows.includes(workflow)) {
      throw problemAt(place, `there is no workflow "${clip(workflow, 40)}". Use one of: ${workflows.join(", ")}.`);
    }
    const deps = [...after].flatMap((dep) => ids.get(dep) ?? []);
    for (const reference of outside) {
      const found = await findOnBoard(api, reference, project);
      if (found) deps.push(found);
      // A tracker's export is often a selection, which leaves out what is done.
      else if (row.origin || row.taskId) warnings.push(`${place}: it will not wait for ${reference}, which is absent.`);
      else throw unknownReference(row, reference);
    }
    if (typeof row.parent === "string" && !parent && !isNothing(row.parent)) orphans.push(place);
    const state = parked ? "parked" : row.state;
    const fields = { id: ids.get(row), ...fitTexts(row, parent), acceptance, workflow, profile, priority, state, deps };
    const parsed = importedTaskSchema.safeParse(fields);
    if (!parsed.success) throw problemAt(place, `${describeIssues(parsed.error)}.`);
    planned.push({ place, task: parsed.data });
  }

  if (orphans.length > 0) warnings.push(`${listSome(orphans)}: the parent is not in the file, so no link is made.`);

  const tasks = planned.map(({ task }) => task);
  const reply = await api
    .call("importtasks", { project, filed_by: "import", tasks, dry_run: dryRun })
    .catch((error) => {
      throw isApiError(error, "too_large") ? new CrewError(`${error.message} Split the file.`) : error;
    });
  const created = new Set(reply.created);
  for (const { place, task } of planned) {
    if (created.has(task.id) || !task.deps.some((id) => created.has(id))) continue;
    warnings.push(`${place}: its task was filed before, and will not wait for the new ones. See: crew edit --dep`);
  }
  return {
    tasks: planned.map(({ place, task }) => ({ ...task, place, created: created.has(task.id) })),
    closed: rows.length - links.size,
    warnings,
  };
}

const idOf = (project: string, ...names: (string | number)[]) => derivedId(["import", project, ...names]);

/** Derives a task id for each item, closed ones too, from its tracker's key, or else its title and its parent's. */
function identify(rows: readonly Row[], project: string): Map<Row, string> {
  const ids = new Map<Row, string>();
  const taken = new Set<string>();
  for (const row of rows) {
    const { origin, taskId, parent, title, section = "" } = row;
    const under = typeof parent === "object" ? [ids.get(parent) ?? ""] : [];
    const first = taskId ?? idOf(project, referenceKey(origin ?? title), ...under);
    if (taken.has(first) && (taskId || origin)) continue;
    let id = first;
    for (let repeat = 0; taken.has(id); repeat++) id = idOf(project, first, section, repeat);
    taken.add(id);
    ids.set(row, id);
  }
  return ids;
}

/** A task from an earlier import, or one that is named by its id. */
async function findOnBoard(api: CrewApi, reference: string, project: string): Promise<string | undefined> {
  const key = reference.toLowerCase();
  const prefixes = [idOf(project, referenceKey(reference)), ...(/^[0-9a-f]{8}[0-9a-f-]{0,28}$/.test(key) ? [key] : [])];
  for (const id_prefix of prefixes) {
    const { tasks } = await api.call("listtasks", { id_prefix, limit: 2 });
    if (tasks.length === 1) return tasks[0]?.id;
  }
  return undefined;
}

/** A title that is too long is repeated whole in the description, and a description that is too long in the brief. */
function fitTexts(row: Row, parent: Row | undefined): Pick<ImportedTask, "title" | "description" | "brief"> {
  const paragraphs = (...parts: (string | null | false | undefined)[]) => parts.filter(Boolean).join("\n\n");
  const title = clip(row.title, TITLE_CHARS);
  const whole = paragraphs(title !== row.title && row.title, row.description, parent && `Part of: ${parent.title}`);
  const brief = paragraphs(whole.length > DESCRIPTION_CHARS && whole, row.brief) || null;
  if (brief && brief.length > BRIEF_CHARS) {
    const problem = `its text has ${brief.length} characters, and ${BRIEF_CHARS} is the most.`;
    throw problemAt(row.place, `${problem} Move some to a file in the repository.`);
  }
  return { title, description: clip(whole, DESCRIPTION_CHARS), brief };
}
