import { z } from "zod";
import { CrewError, messageOf } from "../system/errors.js";
import { readRow } from "./columns.js";
import { type Backlog, problemAt } from "./row.js";

const list = z.array(z.unknown());
const object = z.record(z.string(), z.unknown());
/** The keys under which Crew, `gh` and trackers' APIs put a list. */
const LISTS = ["tasks", "issues", "items", "nodes"];
/** What names a linked issue, a label or a status. */
const NAMES = ["name", "html_url", "url", "identifier", "key", "number", "id", "title"];

export function readJson(text: string): Backlog {
  const warnings: string[] = [];
  const rows = itemsOf(parseJson(text)).flatMap((item, index) => {
    const place = `item ${index + 1}`;
    const fields = typeof item === "string" ? { title: item } : object.safeParse(item).data;
    if (!fields) throw problemAt(place, 'it is neither a title nor an object. Write it as { "title": "…" }.');
    const cells = Object.entries(fields).flatMap(([name, value]) => textsOf(value).map((one) => [name, one] as const));
    const row = readRow(place, cells, warnings);
    if (!row) throw problemAt(place, 'it has no "title". Give it one; with gh, list title in --json.');
    return row;
  });
  return { rows, warnings };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = positionOf(messageOf(error), text);
    const problem = `it is not valid JSON (${messageOf(error).replace(/\s+/g, " ")}). Mend it, or export it again.`;
    if (position === undefined) throw new CrewError(problem);
    throw problemAt(`line ${text.slice(0, position).split("\n").length}`, problem);
  }
}

/** Node gives either a position, or an excerpt that starts ten characters before the fault. */
function positionOf(message: string, text: string): number | undefined {
  const [, position] = /position (\d+)/.exec(message) ?? [];
  if (position) return Number(position);
  const [, excerpt] = /, \.{3}"(.*)"(?:\.{3})? is not valid JSON$/s.exec(message) ?? [];
  return excerpt && text.includes(excerpt) ? text.indexOf(excerpt) + 10 : undefined;
}

function itemsOf(value: unknown): unknown[] {
  const fields = object.safeParse(value).data;
  return listIn(value) ?? [fields?.task ?? value];
}

function listIn(value: unknown): unknown[] | undefined {
  const fields = object.safeParse(value).data ?? {};
  return [value, ...LISTS.map((name) => fields[name])].map((one) => list.safeParse(one).data).find(Boolean);
}

/** A value as cells. A list gives one for each item, and an object gives its name. */
function textsOf(value: unknown, depth = 0): string[] {
  if (value === null || value === undefined || depth > 3) return [];
  if (typeof value !== "object") return [String(value)];
  const fields = object.safeParse(value).data ?? {};
  const parts = listIn(value) ?? [NAMES.map((name) => fields[name]).find((one) => one !== undefined)];
  return parts.flatMap((part) => textsOf(part, depth + 1));
}
