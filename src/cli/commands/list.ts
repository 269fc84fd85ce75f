import type { CrewApi } from "../../api/actions.js";
import { describeLifecycle } from "../../api/lifecycle.js";
import { formatBilled } from "../../api/money.js";
import type { Task } from "../../api/task.js";
import { allTasks } from "../../app/queries/tasks.js";
import type { CommandContext } from "../context.js";
import { findProject } from "../lookup.js";
import { type Line, note, paint, print, printJson } from "../output/output.js";
import { idOf, statusOf } from "../output/standing.js";
import { table } from "../output/table.js";
import { age } from "../output/time.js";

const RECENTLY_DONE = 10;

interface Options {
  all?: boolean;
  status?: Task["status"];
  project?: string;
  json?: boolean;
}

export async function list(context: CommandContext, options: Options): Promise<void> {
  const api = await context.api();
  const project = options.project === undefined ? undefined : (await findProject(api, options.project)).id;
  const { status } = options;
  const whole = options.all || options.json || status;
  const found = whole ? { tasks: await allTasks(api, { project }), more: false } : await current(api, project);
  const tasks = found.tasks.filter((task) => !status || task.status === status);
  if (options.json) return printJson({ tasks });

  if (tasks.length > 0) print(...taskTable(tasks));
  else if (status) print(`No task is ${status.replace("_", " ")}.`);
  else if (found.more) print("No open tasks.");
  else if ((await api.call("listprojects", {})).projects.length > 0) print('No tasks yet. File one: crew add "TITLE"');
  else print("No tasks yet. First register a repository: crew project add PATH");
  if (found.more) note(paint("dim", "Cancelled tasks and older finished ones are left out: crew list --all"));
}

/** All that is unfinished, and the latest that are done, without reading a long history. */
async function current(api: CrewApi, project: string | undefined): Promise<{ tasks: Task[]; more: boolean }> {
  const states = ["todo", "in_progress", "parked"] as const;
  const [done, ...others] = await Promise.all([
    api.call("listtasks", { project, state: "done", order: "newest", limit: RECENTLY_DONE }),
    ...states.map((state) => allTasks(api, { project, state })),
  ]);
  const open = others.flat().filter(({ cancelled_at }) => cancelled_at === null);
  // A task that changes state between the reads is in two of them.
  const tasks = [...new Map([...open, ...done.tasks].map((task) => [task.id, task])).values()];
  return {
    tasks: tasks.sort((a, b) => Date.parse(a.created_at) - Date.parse(b.created_at)),
    more: done.next_cursor !== null || open.length < others.flat().length,
  };
}

function stepOf({ state, lifecycle, step, recover_to }: Task): string {
  if (state === "done") return "";
  return lifecycle ? describeLifecycle(lifecycle) : (recover_to ?? step ?? "");
}

function taskTable(tasks: Task[]): Line[] {
  const several = tasks.some(({ project }) => project !== tasks[0]?.project);
  return table(tasks, [
    { header: "ID", cell: ({ id }) => idOf(id) },
    { header: "STATUS", cell: statusOf },
    { header: "STEP", cell: stepOf, shrinks: true },
    { header: "PROJECT", cell: ({ project }) => (several ? project : ""), shrinks: true },
    { header: "PRIORITY", cell: ({ priority }) => (priority === "normal" ? "" : priority) },
    { header: "AGE", cell: ({ created_at }) => paint("dim", age(created_at)), right: true },
    { header: "COST", cell: ({ cost }) => formatBilled(cost), right: true },
    { header: "TITLE", cell: ({ title }) => title, shrinks: true },
  ]);
}
