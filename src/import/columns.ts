import { id as uuid } from "../api/task.js";
import { clip } from "../system/text.js";
import { plain, problemAt, type Row, words } from "./row.js";
import { readPriority, readState } from "./vocabulary.js";

/** The names that GitHub, Linear, Jira, Crew and people give each field, the likeliest first. */
const COLUMNS = {
  title: words("title, summary, task, task name, task title, issue title, subject, name, item, todo"),
  description: words("description, body, details, notes, note, task description"),
  brief: words("brief"),
  acceptance: words("acceptance, acceptance criteria, custom field (acceptance criteria)"),
  workflow: words("workflow"),
  profile: words("profile"),
  priority: words("priority, prio"),
  labels: words("labels, label, tags"),
  status: words("status, state, status category"),
  closed: words(
    "done, closed, complete, completed, resolved, resolution, canceled, cancelled, archived, closed at, completed at",
  ),
  key: words("issue key, work item key, key, identifier, id, number, #, no, task id, issue id, work item id"),
  url: words("html_url, url, issue url"),
  after: words("deps, depends on, dependencies, dependency, blocked by, predecessors, inward issue link (blocks)"),
  blocks: words("blocks, blocking, outward issue link (blocks)"),
  parent: words("parent, parent issue, parent key, parent id, parent task, custom field (epic link), epic link"),
};
type Field = keyof typeof COLUMNS;

/** Columns that only a tracker's export has. A spreadsheet's ids begin again in each file, and a tracker's do not. */
const TRACKER_COLUMNS = words("issue key, work item key, identifier, cycle number, parent issue");
const GITHUB_ITEM = /^https?:\/\/\S+\/(?:issues|pull)\/(\d+)\/?$/;
const KNOWN = new Set(Object.values(COLUMNS).flat());

/** A row's cells, each with its column's name. A name may repeat, as Jira's do. */
export type Cells = readonly (readonly [column: string, value: string])[];

export const isKnownColumn = (name: string) => KNOWN.has(plain(name));
export const isTitleColumn = (name: string) => COLUMNS.title.includes(plain(name));

/** Reads the fields that a row has. It returns nothing for one that says nothing of any work. */
export function readRow(place: string, given: Cells, warnings: string[]): Row | undefined {
  const cells = given.map(([column, value]) => ({ column: plain(column), value: tidy(value) }));
  const all = (field: Field) =>
    COLUMNS[field].flatMap((name) => cells.flatMap(({ column, value }) => (column === name && value ? [value] : [])));
  const warn = (text: string) => warnings.push(`${place}: ${text}`);

  const [title, ...subtitles] = all("title");
  const descriptions = all("description");
  const [url] = all("url");
  if (title === undefined) {
    const [text] = descriptions;
    if (text)
      throw problemAt(place, `"${clip(text.replace(/\s+/g, " "), 40)}" has no title. Give it one, or remove it.`);
    if (cells.some(({ value }) => value)) warn("it has no title, and is left out.");
    return undefined;
  }

  const keys = all("key");
  const issueNumber = GITHUB_ITEM.exec(url ?? "")?.[1];
  const tracked = cells.some(({ column }) => TRACKER_COLUMNS.includes(column)) && /^\w+-\d+$/.test(keys[0] ?? "");
  const origin = issueNumber ? url : tracked ? keys[0] : undefined;
  const source = url ?? origin;
  const [workflow] = all("workflow");
  return {
    place,
    title: title.replace(/\s+/g, " "),
    description: [...subtitles, ...descriptions, ...(source ? [`Source: ${source}`] : [])].join("\n\n"),
    brief: all("brief")[0] ?? null,
    acceptance: all("acceptance"),
    workflow: workflow?.toLowerCase() ?? null,
    profile: all("profile")[0] === "plan" ? "plan" : null,
    priority: readPriority(all("priority")[0], all("labels"), warn),
    state: readState(all("status"), all("closed"), warn),
    keys: [...keys, ...(url ? [url] : []), ...(issueNumber ? [issueNumber] : [])],
    origin,
    taskId: cells.some(({ column }) => column === "filedby") ? uuid.safeParse(keys[0]).data : undefined,
    after: all("after"),
    blocks: all("blocks"),
    parent: all("parent")[0],
  };
}

/** Exports put an apostrophe before text that a spreadsheet would take for a formula. */
function tidy(value: string): string {
  return value
    .replace(/\r\n?/g, "\n")
    .trim()
    .replace(/^'(?=[=+\-@>])/, "");
}
