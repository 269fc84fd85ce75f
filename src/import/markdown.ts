import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { CrewError } from "../system/errors.js";
import { readRow } from "./columns.js";
import { type Backlog, problemAt, type Row } from "./row.js";

const BOX = /^\s*(?:[-*+]|\d+[.)])\s+\[\s*([xX/~-]?)\s*\](?![([])\s*(.*)/;
/** A priority or a workflow is one word, so that a sentence that opens the same way stays in the description. */
const FIELD = /^\s*(?:[-*+]\s+)?(?:(depends on|blocked by)\s*:\s*(.+)|(id|priority|workflow)\s*:\s*(\S+))\s*$/i;

export const hasChecklist = (text: string) => text.split("\n").some((line) => BOX.test(line));

/** Each checkbox is a task. What is indented under one is its description, or its subtasks. */
export function readMarkdown(text: string): Backlog {
  const lines = text.split("\n");
  const backlog: Backlog = { rows: [], warnings: [] };
  let linesPassed = 0;
  let section: string | undefined;

  /** Reads the tasks among `tokens`, and returns the text that is left. */
  function walk(tokens: readonly Token[], parent?: Row): string {
    const parts = tokens.map((token) => {
      if (is(token, "heading") && !parent) section = token.text;
      if (is(token, "blockquote") && hasChecklist(token.text)) return walk(token.tokens, parent);
      if (!is(token, "list")) return token.raw;
      return token.items.map((item) => readItem(item, parent)).join("");
    });
    return parts.join("");
  }

  function readItem(item: Tokens.ListItem, parent?: Row): string {
    const [first = "", ...rest] = item.raw.split("\n");
    const below = Lexer.lex(dedent(rest));
    const [, mark, title] = BOX.exec(first) ?? [];
    if (title === undefined) {
      return hasChecklist(item.raw) ? `${first}\n${walk(below, parent)}` : item.raw.replace(/\n?$/, "\n");
    }
    const found = lines.findIndex((line, at) => at >= linesPassed && squeeze(line).endsWith(squeeze(first)));
    if (found >= 0) linesPassed = found + 1;
    const place = `line ${linesPassed}`;

    const cells: [string, string][] = [["title", title]];
    cells.push(["done", String(mark !== "" && mark !== "/")]);
    const row = readRow(place, [...cells, ...below.flatMap((token) => splitFields(token).fields)], backlog.warnings);
    if (!row) throw problemAt(place, "this checkbox has no title. Write one after it, or remove it.");
    backlog.rows.push(Object.assign(row, { parent, section }));
    row.description = walk(below.flatMap(withoutFields), row).trim();
    return "";
  }

  walk(Lexer.lex(text));
  if (backlog.rows.length === 0) throw new CrewError('it has no checklist. Write each task as "- [ ] TITLE".');
  return backlog;
}

function is<Type extends MarkedToken["type"]>(token: Token, type: Type): token is Extract<MarkedToken, { type: Type }> {
  return token.type === type;
}

/** Parts a task's own `name: value` lines from the rest of a paragraph or a list. Code and subtasks keep theirs. */
function splitFields(token: Token): { fields: [string, string][]; rest: Token } {
  const fields: [string, string][] = [];
  const isProse = (line: string) => {
    const [name, value] = FIELD.exec(line.trimEnd())?.slice(1).filter(Boolean) ?? [];
    if (name && value) fields.push([name, value]);
    return !name;
  };
  if (is(token, "list")) return { fields, rest: { ...token, items: token.items.filter(({ raw }) => isProse(raw)) } };
  if (!is(token, "paragraph")) return { fields, rest: token };
  return { fields, rest: { ...token, raw: token.raw.split("\n").filter(isProse).join("\n") } };
}

const withoutFields = (token: Token) => splitFields(token).rest;
const squeeze = (line: string) => line.replace(/\s+/g, "");

function dedent(given: readonly string[]): string {
  const lines = given.map((line) => line.replace(/^\s+/, (indent) => indent.replaceAll("\t", "    ")));
  const least = lines.reduce((most, line) => (line.trim() ? Math.min(most, line.search(/\S/)) : most), Infinity);
  return lines.map((line) => line.slice(least)).join("\n");
}
