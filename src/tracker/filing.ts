import { z } from "zod";
import { isApiError } from "../api/errors.js";
import { stateEvent } from "../api/events.js";
import type { Project } from "../api/project.js";
import type { Task } from "../api/task.js";
import { FileCache } from "../forge/file-cache.js";
import type { Forge, ListedIssue, Vouching } from "../forge/forge.js";
import { derivedId, digest } from "../system/digest.js";
import { clip } from "../system/text.js";
import type { Crew } from "../task/crew.js";
import { workflowOf } from "../workflow/definition.js";
import { issueKey, taskFor } from "./issue-task.js";

/** One project's issues, for the length of one tick. */
export interface Tracker {
  crew: Crew;
  project: Project;
  forge: Forge;
  label: string;
  /** The open issues that have the label. */
  listed: ListedIssue[];
  /** The tasks that came from issues, by their `dedupe_key`. */
  tasks: Map<string, Task>;
  /** Takes one of the comments that a tick may write, or returns false. */
  maySpeak(): boolean;
  /** A refusal that concerns one issue is a warning, and stops no other. */
  apart<T>(work: Promise<T>): Promise<T | "later">;
}

/** By the issue's id: the version that has been dealt with, and whether it had a task then. */
const readSchema = z.record(z.string(), z.object({ version: z.string(), filed: z.boolean() }));

/** The id that `crew import` gives the same issue, so that neither files what the other has. */
export function taskIdFor(project: Project, { url }: ListedIssue): string {
  return derivedId(["import", project.id, url.toLowerCase()]);
}

/** Files each vouched issue once, and passes on what has been added since to one that is filed. */
export async function fileIssues(tracker: Tracker): Promise<void> {
  const { crew, project, forge, label, listed, tasks } = tracker;
  const memory = new FileCache(crew.home, "issues", readSchema);
  const before = memory.read([project.id, label]) ?? {};
  const read: z.output<typeof readSchema> = {};
  const changed = listed.filter((issue) => {
    const [known, task] = [before[issue.id], tasks.get(issueKey(issue))];
    if (known?.version !== issue.version || (known.filed && !task)) return task?.state !== "done";
    read[issue.id] = known;
    return false;
  });
  try {
    for await (const [issue, vouching] of forge.vouchedIssues(changed, label)) {
      const outcome = await tracker.apart(admit(tracker, issue, vouching));
      if (outcome !== "later") read[issue.id] = { version: issue.version, filed: outcome === "filed" };
    }
  } finally {
    if (digest(read) !== digest(before)) memory.write([project.id, label], read);
  }
}

async function admit(tracker: Tracker, issue: ListedIssue, vouching: Vouching): Promise<"filed" | "refused" | "later"> {
  const { crew, project, forge, label } = tracker;
  const { api, log, catalog } = crew;
  const known = tracker.tasks.get(issueKey(issue));
  if (vouching.kind === "unvouched") {
    log.warn(`Passed over ${issue.url}: its label ${label} was not put on by somebody with write access.`);
    return "refused";
  }
  if (vouching.kind === "edited") {
    if (!tracker.maySpeak()) return "later";
    const effect = known ? "goes on with the text as it was" : "has not taken it up";
    const text = `This issue was edited after it was labelled, so Crew ${effect}.`;
    const fix = "To have it use the new text, somebody with write access takes the label off and puts it on again.";
    await forge.say(issue.number, `edited ${vouching.at}`, `${text} ${fix}`);
    log.warn(`Passed over ${issue.url}: it was edited after it was labelled.`);
    return "refused";
  }

  const fields = taskFor(issue, vouching, (workflow) => workflowOf(catalog, { workflow }) !== undefined);
  const { title, description, brief } = fields;
  const id = known?.id ?? taskIdFor(project, issue);
  // What a person changes in the task stands, until the issue's own text changes.
  const textId = derivedId([id, title, description, brief]);
  try {
    if (!known) {
      await api.call("createtask", {
        ...fields,
        id,
        project: project.id,
        filed_by: "github",
        dedupe_key: issueKey(issue),
      });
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
