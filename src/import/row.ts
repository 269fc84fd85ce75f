import type { Task } from "../api/task.js";
import { CrewError } from "../system/errors.js";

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
  /** What other rows may call it, besides its title. */
  keys: string[];
  /** What its tracker calls it: a name that no other backlog uses, and that outlives a change of title. */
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
export function plain(text: string): string {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}#]/gu, "");
}

/** A list of words, separated by commas, in their plain form. */
export function words(list: string): string[] {
  return list.split(",").map(plain);
}
