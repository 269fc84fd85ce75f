import { PRIORITIES } from "../api/task.js";
import { clip } from "../system/text.js";
import { plain, type Row, words } from "./row.js";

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

export function readPriority(given: string | undefined, labels: readonly string[], warn: Warn): Row["priority"] {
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
export function readState(statuses: readonly string[], marks: readonly string[], warn: Warn): Row["state"] {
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
