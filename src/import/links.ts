import { clip, listSome } from "../system/text.js";
import { isNothing, problemAt, type Row } from "./row.js";

export interface Links {
  /** The open rows that must be done first. */
  after: Set<Row>;
  /** What it waits for that is not in the file. */
  outside: string[];
  parent?: Row;
}

/** A spreadsheet may write the number 7 as 007 or 7.0, and a person as #7. */
export function referenceKey(text: string): string {
  const key = text.normalize("NFKC").trim().toLowerCase().replace(/\s+/g, " ");
  return key.replace(/^#?0*(\d+)(\.0)?$/, "$1");
}

/** What each open row waits for: its dependencies, the rows that block it, and its subtasks. */
export function linkRows(rows: readonly Row[]): Map<Row, Links> {
  const byKey = indexBy(rows, ({ keys }) => keys);
  const byTitle = indexBy(rows, ({ title }) => [title]);
  const open = rows.filter(({ state }) => state !== "closed");
  const links = new Map(open.map((row): [Row, Links] => [row, { after: new Set(), outside: [] }]));

  function find(from: Row, reference: string): Row | undefined {
    const [found, second] = byKey.get(referenceKey(reference)) ?? byTitle.get(referenceKey(reference)) ?? [];
    if (!found || !second) return found;
    const problem = `"${clip(reference, 60)}" could be ${found.place} or ${second.place}.`;
    throw problemAt(from.place, `${problem} Give each an id of its own, and name that.`);
  }

  /** A title may hold a comma, so a cell is split into a list only if the whole cell names no row. */
  function references(from: Row, cell: string): string[] {
    if (find(from, cell)) return [cell];
    const parts = cell.split(/[,;|\n]/).map((part) => part.trim());
    return parts
      .flatMap((part) => (/^(#?\d+|\w+-\d+)(\s+(#?\d+|\w+-\d+))+$/.test(part) ? part.split(/\s+/) : part))
      .filter((part) => part !== "" && (find(from, part) || !isNothing(part)));
  }

  for (const [row, own] of links) {
    for (const reference of row.after.flatMap((cell) => references(row, cell))) {
      const found = find(row, reference);
      if (!found) own.outside.push(reference);
      else if (links.has(found)) own.after.add(found);
    }
    for (const reference of row.blocks.flatMap((cell) => references(row, cell))) {
      const found = find(row, reference);
      if (found) links.get(found)?.after.add(row);
      else if (!row.origin) throw unknownReference(row, reference);
    }
    own.parent = typeof row.parent === "string" ? find(row, row.parent) : row.parent;
  }
  for (const [row, { parent, after }] of links) {
    // A parent waits for its subtask, unless the subtask says that it waits for the parent.
    if (parent && parent !== row && !after.has(parent)) links.get(parent)?.after.add(row);
  }
  refuseCycles(links);
  return links;
}

export function unknownReference(row: Row, reference: string) {
  const fix = "Name another item by its id or its whole title, or a task on the board by its id.";
  return problemAt(row.place, `nothing is called "${clip(reference, 60)}". ${fix}`);
}

function indexBy(rows: readonly Row[], namesOf: (row: Row) => string[]): Map<string, Row[]> {
  const index = new Map<string, Row[]>();
  for (const row of rows) {
    for (const key of new Set(namesOf(row).map(referenceKey))) {
      const named = index.get(key);
      if (named) named.push(row);
      else index.set(key, [row]);
    }
  }
  return index;
}

/** Throws if rows wait for each other. It does not recurse, since a chain can be as long as the file. */
function refuseCycles(links: ReadonlyMap<Row, Links>): void {
  const cleared = new Set<Row>();
  for (const start of links.keys()) {
    const path = [start];
    const onPath = new Set(path);
    for (let row = path.at(-1); row; row = path.at(-1)) {
      const next = [...(links.get(row)?.after ?? [])].find((dep) => !cleared.has(dep));
      if (!next) {
        cleared.add(row);
        onPath.delete(row);
        path.pop();
      } else if (onPath.has(next)) {
        const others = path.slice(path.indexOf(next) + 1).map(({ place }) => place);
        const through = others.length > 0 ? `, through ${listSome(others, 8)}` : "";
        throw problemAt(next.place, `"${clip(next.title, 60)}" waits for itself${through}. Remove one of the links.`);
      } else {
        path.push(next);
        onPath.add(next);
      }
    }
  }
}
