import { z } from "zod";
import type { CrewApi } from "../api/actions.js";
import { allTasks } from "../api/all-tasks.js";
import { isApiError } from "../api/errors.js";
import { stateEvent } from "../api/events.js";
import type { Project } from "../api/project.js";
import type { Task } from "../api/task.js";
import { FileCache } from "../forge/file-cache.js";
import { ForgeError, type IssueTracker, inert, type ListedIssue, type Vouching } from "../forge/forge.js";
import type { Home } from "../settings/home.js";
import { derivedId, digest } from "../system/digest.js";
import type { Logger } from "../system/logger.js";
import { clip, shortId } from "../system/text.js";
import { type Catalog, workflowOf } from "../workflow/definition.js";
import { issueKey, issueOf, taskFor } from "./issue-task.js";

/** Comments are sent a second apart, and hold up the tick. Any more follow in the next tick. */
const COMMENTS_PER_TICK = 10;

/** What the sync needs to know of a task's commits and pull request. */
export interface TaskWork {
  landedCommits(taskId: string): Promise<string[]>;
  /** False if the work has landed or may be landing. Otherwise it posts `notice` on the task's open pull request, if any. */
  abandonUnlessLanded(taskId: string, notice: string): Promise<boolean>;
}

interface SyncOptions {
  api: CrewApi;
  home: Home;
  log: Logger;
  catalog: Catalog;
  project: Project;
  tracker: IssueTracker;
  label: string;
  work: TaskWork;
  /** Each refusal that concerns only one issue is added here. */
  problems: string[];
}

interface Sync extends SyncOptions {
  /** The open issues that have the label. */
  listed: ListedIssue[];
  /** The tasks that came from issues, by their `dedupe_key`. */
  tasks: Map<string, Task>;
  /** Uses up one of the comments that a tick may write, or returns false. */
  mayComment(): boolean;
}

/** Files a project's labelled issues as tasks, and tells each issue what has become of its task. */
export async function syncIssues(options: SyncOptions): Promise<void> {
  const listed = await options.tracker.labelledIssues(options.label);
  let commentsLeft = COMMENTS_PER_TICK;
  const tasks = await tasksFromIssues(options, listed);
  const sync = { ...options, listed, tasks, mayComment: () => commentsLeft-- > 0 };
  await fileIssues(sync);
  const told = await toldSoFar(sync);
  for (const task of sync.tasks.values()) await laterIfRefused(sync, reconcile(sync, task, told));
}

async function tasksFromIssues({ api, project }: SyncOptions, listed: ListedIssue[]): Promise<Map<string, Task>> {
  const importedAs = new Map(listed.map((issue) => [taskIdFor(project, issue), issueKey(issue)]));
  const tasks = new Map<string, Task>();
  for (const found of await allTasks(api, { project: project.id, limit: 500 })) {
    const task = { ...found, dedupe_key: found.dedupe_key ?? importedAs.get(found.id) ?? null };
    if (task.dedupe_key && issueOf(task)) tasks.set(task.dedupe_key, task);
  }
  return tasks;
}

/** A refusal that concerns one issue becomes a warning, so that it holds up no other issue. */
function laterIfRefused<T>({ problems }: Sync, work: Promise<T>): Promise<T | "later"> {
  return work.catch((error: unknown): "later" => {
    if (!(error instanceof ForgeError) || error.kind === "unanswered") throw error;
    if (!problems.includes(error.message)) problems.push(error.message);
    return "later";
  });
}

/** By the issue's id: the version that has been dealt with, and whether it had a task then. */
const readSchema = z.record(z.string(), z.object({ version: z.string(), filed: z.boolean() }));

/** The id that `crew import` gives the same issue, so that neither files what the other has. */
function taskIdFor(project: Project, { url }: ListedIssue): string {
  return derivedId(["import", project.id, url.toLowerCase()]);
}

/** Files each issue that a person with write access labelled, once. For a filed one it passes on edits and comments. */
async function fileIssues(sync: Sync): Promise<void> {
  const { home, project, tracker, label, listed, tasks } = sync;
  const memory = new FileCache(home, "issues", readSchema);
  const before = memory.read([project.id, label]) ?? {};
  const read: z.output<typeof readSchema> = {};
  const changed = listed.filter((issue) => {
    const [known, task] = [before[issue.id], tasks.get(issueKey(issue))];
    if (known?.version !== issue.version || (known.filed && !task)) return task?.state !== "done";
    read[issue.id] = known;
    return false;
  });
  try {
    for await (const [issue, vouching] of tracker.vouchedIssues(changed, label)) {
      const outcome = await laterIfRefused(sync, fileIssue(sync, issue, vouching));
      if (outcome !== "later") read[issue.id] = { version: issue.version, filed: outcome === "filed" };
    }
  } finally {
    if (digest(read) !== digest(before)) memory.write([project.id, label], read);
  }
}

async function fileIssue(sync: Sync, issue: ListedIssue, vouching: Vouching): Promise<"filed" | "refused" | "later"> {
  const { api, log, catalog, project, tracker, label } = sync;
  const known = sync.tasks.get(issueKey(issue));
  if (vouching.kind === "unvouched") {
    log.warn(`Passed over ${issue.url}: its label ${label} was not put on by somebody with write access.`);
    return "refused";
  }
  if (vouching.kind === "edited") {
    if (!sync.mayComment()) return "later";
    const effect = known ? "goes on with the text as it was" : "has not taken it up";
    const text = `This issue was edited after it was labelled, so Crew ${effect}.`;
    const fix = "To have it use the new text, somebody with write access takes the label off and puts it on again.";
    await tracker.say(issue.number, `edited ${vouching.at}`, `${text} ${fix}`);
    log.warn(`Passed over ${issue.url}: it was edited after it was labelled.`);
    return "refused";
  }

  const fields = taskFor(issue, vouching, (workflow) => workflowOf(catalog, { workflow }) !== undefined);
  const { title, description, brief } = fields;
  const id = known?.id ?? taskIdFor(project, issue);
  // The task's text is updated only when the issue's text changes, so a person's edit of the task is not overwritten.
  const textId = derivedId([id, title, description, brief]);
  try {
    if (!known) {
      const origin = { project: project.id, filed_by: tracker.filedBy, dedupe_key: issueKey(issue) };
      await api.call("createtask", { ...fields, ...origin, id });
      log.info({ task: id }, `Filed "${title}" from ${issue.url}.`);
    } else if (!(await api.call("gettask", { id })).events.some((event) => event.id === textId)) {
      await api.call("updatetask", { id, title, description, brief });
    }
  } catch (error) {
    if (!isApiError(error, "conflict", "invalid")) throw error;
    log.warn(`Passed over ${issue.url}: ${error.message}`);
    return "refused";
  }
  await api.call("logevent", { id: textId, task_id: id, type: "issue", message: `Took its text from ${issue.url}` });
  for (const { id: remark, author, text } of vouching.remarks) {
    const message = stateEvent("advice", `${author}, on the issue: ${clip(text, 10_000)}`).message;
    await api.call("logevent", { id: derivedId([id, remark]), task_id: id, type: "note", message });
  }
  return "filed";
}

/** The event that is logged once an issue has been told. Its id is derived from the news, so no news is told twice. */
const TOLD = "issue_told";

/**
 * Cancels a task whose issue is closed, and tells an issue that its task is done or parked. An issue may be missing
 * from the list only because it lost its label, so it is then asked for by its number.
 */
async function reconcile(sync: Sync, task: Task, told: ReadonlySet<string>): Promise<void> {
  const { api, tracker, listed } = sync;
  const issue = issueOf(task);
  const news = newsId(task);
  const owed = news !== undefined && !told.has(news);
  const isOver = task.state === "done" || task.cancelled_at !== null;
  if (!issue || (isOver && !owed)) return;
  const found = listed.some(({ id }) => id === issue.id)
    ? { id: issue.id, open: true }
    : await tracker.issue(issue.number);
  // Another id means that the project now has another repository, with an issue of the same number.
  if (!found || (found.id ?? issue.id) !== issue.id) return;
  if (!found.open && !isOver) await cancelUnlessLanded(sync, task, issue.number);
  if (!owed || (found.open ? !sync.mayComment() : !isOver)) return;
  if (found.open) await tracker.say(issue.number, news, await describe(sync, task));
  if (found.open && task.state === "done") await tracker.close(issue.number);
  const did = task.state === "done" ? "Closed" : "Commented on";
  const message = found.open ? `${did} issue #${issue.number}.` : `Issue #${issue.number} is closed.`;
  await api.call("logevent", { id: news, task_id: task.id, type: TOLD, message });
}

function newsId(task: Task): string | undefined {
  const { id, state, restarted_at, retry_reset_at, park_reason, pending, cancelled_at } = task;
  if (state === "done") return derivedId([id, state, restarted_at]);
  return state === "parked" ? derivedId([id, retry_reset_at, park_reason, pending?.id, cancelled_at]) : undefined;
}

async function toldSoFar({ api, project }: Sync): Promise<Set<string>> {
  const told = new Set<string>();
  const filter = { project: project.id, type: TOLD, limit: 500 };
  for (let cursor: string | undefined; ; ) {
    const { events, next_cursor } = await api.call("getevents", { ...filter, cursor });
    for (const { id } of events) told.add(id);
    if (events.length === 0 || next_cursor === null) return told;
    cursor = next_cursor;
  }
}

/** A merge can close the issue, and the steps that follow the landing must still run. */
async function cancelUnlessLanded({ api, log, work }: Sync, { id }: Task, number: number): Promise<void> {
  if (!(await work.abandonUnlessLanded(id, `#${number} was closed, so Crew has stopped work on this.`))) return;
  const message = `Issue #${number} was closed. Reopen it before you retry the task.`;
  await api.call("canceltask", { task_id: id, message });
  log.info({ task: id }, `Cancelled, since issue #${number} was closed.`);
}

async function describe({ work }: Sync, task: Task): Promise<string> {
  const name = `Crew's task ${shortId(task.id)}`;
  if (task.state === "done") {
    const commits = await work.landedCommits(task.id);
    return `${name} is done. ${commits.length > 0 ? `It landed as ${commits.join(", ")}.` : "It landed no change."}`;
  }
  const why = inert(task.park_reason ?? "No reason was given.", 1000);
  if (task.cancelled_at) return `${name} was cancelled:\n\n${why}`;
  const next = task.pending ? "crew inbox" : `crew retry ${shortId(task.id)}`;
  return `${name} is parked, and needs a person:\n\n${why}\n\nWhoever runs Crew goes on with \`${next}\`.`;
}
