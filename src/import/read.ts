import { extname } from "node:path";
import { CrewError } from "../system/errors.js";
import { findHeader, readCsv } from "./csv.js";
import { readJson } from "./json.js";
import { hasChecklist, readMarkdown } from "./markdown.js";
import { type Backlog, problemAt } from "./row.js";

const READERS: Record<string, (text: string) => Backlog> = {
  ".md": readMarkdown,
  ".markdown": readMarkdown,
  ".json": readJson,
  ".csv": readCsv,
  ".tsv": readCsv,
};

/** Reads a backlog in the format that its file's name gives, or else that its text shows. */
export function readBacklog(given: string, name: string): Backlog {
  // An assistant's answer comes in a code fence. The fence's line stays, empty, so that lines keep their numbers.
  const text = /^```\w*(\n[\s\S]*\n)```\s*$/.exec(given)?.[1] ?? given;
  if (text.trim() === "") throw new CrewError("it is empty.");
  if (text.includes("\0")) throw new CrewError("it has NUL bytes, so it is not text. Save a spreadsheet as CSV first.");
  const reader = READERS[extname(name).toLowerCase()] ?? guessReader(text);
  const garbled = reader === readJson ? -1 : text.indexOf("\uFFFD");
  if (garbled >= 0) {
    const line = text.slice(0, garbled).split("\n").length;
    throw problemAt(`line ${line}`, 'a character is not UTF-8. Save the file as UTF-8 ("CSV UTF-8" in Excel).');
  }
  return reader(text);
}

function guessReader(text: string): (text: string) => Backlog {
  if (/^\s*[[{]/.test(text)) return readJson;
  // A table's cells can hold checklists of their own.
  const columns = findHeader(text.split("\n"))?.names.length ?? 0;
  return columns < 2 && hasChecklist(text) ? readMarkdown : readCsv;
}
