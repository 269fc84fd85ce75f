import { PRIORITIES, type Task, id as uuid } from "../api/task.js";
import { CrewError } from "../system/errors.js";
import { clip } from "../system/text.js";

/** One item of a backlog, whatever its format. */
export interface Row {
  /** Such as "line 12". */
  place: string;
  title: string;
  description: string;
  brief: string | null;
  acceptance: string[];
  workflow: string | null;
  profile: Task["profile"];
  priority: Task["priority"];
  state: "todo" | "parked" | "closed";
  /** The ids by which other rows may refer to it, besides its title. */
  keys: string[];
  /** Its key or URL in its tracker. That is unique across backlogs, and survives a change of title. */
  origin: string | undefined;
  /** The id that it has, or had, on a Crew board. */
  taskId: string | undefined;
  after: string[];
  blocks: string[];
  parent: Row | string | undefined;
  /** The heading that it stands under. */
  section?: string;
}

export interface Backlog {
  rows: Row[];
  warnings: string[];
}

export function problemAt(place: string, problem: string): CrewError {
  return new CrewError(`${place}: ${problem}`);
}

/** A column's name or a cell's word, without case, spacing or punctuation. */
function plain(text: string): string {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}#]/gu, "");
}

/** A list of words, separated by commas, in their plain form. */
function words(list: string): string[] {
  return list.split(",").map(plain);
}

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

/** Columns that only a tracker's export has. A tracker's ids are unique across files, and a spreadsheet's are not. */
const TRACKER_COLUMNS = words("issue key, work item key, identifier, cycle number, parent issue");
const GITHUB_ITEM = /^https?:\/\/\S+\/(?:issues|pull)\/(\d+)\/?$/;
const KNOWN = new Set(Object.values(COLUMNS).flat());

/** A row's cells, each with its column's name. A name may repeat, as Jira's do. */
type Cells = readonly (readonly [column: string, value: string])[];

export const isKnownColumn = (name: string) => KNOWN.has(plain(name));
export const isTitleColumn = (name: string) => COLUMNS.title.includes(plain(name));

/** Reads a row's fields. Undefined for a row with neither a title nor a description. */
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

type Warn = (text: string) => void;

const PRIORITY_WORDS = {
  high: words("high, highest, urgent, critical, blocker, P0, P1"),
  normal: words("normal, medium, med, major, no priority, none, P2"),
  low: words("low, lowest, minor, trivial, P3, P4"),
};

const CLOSED = words(
  `done, closed, complete, completed, resolved, fixed, finished, shipped, released, merged, canceled, cancelled,
   duplicate, rejected, declined, archived, won't do, won't fix, not planned`,
);
const HELD = words("parked, needs input, on hold, hold, paused, icebox");
const OPEN = words(
  `open, todo, new, backlog, triage, ready, planned, not started, unstarted, started, in progress, doing, in review,
   review, reopened, selected for development, queued, blocked, running, waiting, pending, no status`,
);
const NO = words("false, no, n, 0, unresolved, open, not done");
const YES = [...CLOSED, ...words("true, yes, y, x, 1, cannot reproduce")];
const NOTHING = /^([-–—☐]|n\/?a|#n\/a|null|none|nan)$/i;
const TICK = /^[✓✔☑✅]/u;
const DATE = /\d[-/. ]\w+[-/., ]+\d|^\d{5}([.,]\d+)?$/;

/** Whether a cell only says that it is empty. */
export const isNothing = (text: string) => NOTHING.test(text);

function readPriority(given: string | undefined, labels: readonly string[], warn: Warn): Row["priority"] {
  const meaning = (word: string) => PRIORITIES.find((level) => PRIORITY_WORDS[level].includes(word));
  if (given === undefined || isNothing(given)) {
    const names = labels.flatMap((cell) => cell.split(/[,;]/)).map(plain);
    const stated = names.filter((name) => /priority|^p\d$|^urgent$|^critical$/.test(name));
    return stated.flatMap((name) => meaning(name.replace("priority", "")) ?? [])[0] ?? "normal";
  }
  // A bare number stays unread: 1 is the top in one tracker and the bottom in another.
  const [level] = [given, ...given.split(/[\s:-]+/)].flatMap((word) => meaning(plain(word)) ?? []);
  if (!level) warn(`the priority "${clip(given, 40)}" is taken as normal. Write high, normal or low.`);
  return level ?? "normal";
}

/** `marks` are the cells of columns such as Done, Completed and Resolution. What is unclear is parked, not built. */
function readState(statuses: readonly string[], marks: readonly string[], warn: Warn): Row["state"] {
  const said = statuses.filter((text) => !isNothing(text));
  const marked = marks.filter((text) => !isNothing(text) && !NO.includes(plain(text)));
  const says = (meanings: string[]) => said.some((text) => meanings.includes(plain(text)));
  if (says(CLOSED) || marked.some((text) => YES.includes(plain(text)) || TICK.test(text) || DATE.test(text))) {
    return "closed";
  }
  if (says(HELD)) return "parked";
  const unclear = says(OPEN) ? marked[0] : (said[0] ?? marked[0]);
  if (unclear === undefined) return "todo";
  warn(`Crew cannot tell whether "${clip(unclear, 40)}" means open or done, so the task is parked.`);
  return "parked";
}
