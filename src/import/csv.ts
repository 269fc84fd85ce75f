import { CsvError, type Options, parse } from "csv-parse/sync";
import { CrewError, codeOf } from "../system/errors.js";
import { listSome } from "../system/text.js";
import { isKnownColumn, isTitleColumn, readRow } from "./columns.js";
import { type Backlog, problemAt } from "./row.js";

const DELIMITERS = [",", ";", "\t", "|"];
/** How far down the header may stand, under a title and notes. */
const HEADER_LINES = 20;
const TOTAL = /^((grand )?totals?|sum):?$/i;

interface Header {
  delimiter: string;
  line: number;
  names: string[];
}

export function readCsv(text: string): Backlog {
  const lines = text.split("\n");
  const header = findHeader(lines);
  if (!header) {
    throw new CrewError(
      `none of its first ${HEADER_LINES} lines is a header with a column named Title, Summary or Task. Add one, ` +
        'or write a checklist ("- [ ] TITLE") in a .md file.',
    );
  }
  const { names } = header;
  const warnings: string[] = [];
  const rows = readRecords(lines.slice(header.line).join("\n"), header).flatMap(({ cells, line }) => {
    const place = `line ${line}`;
    // Exports that were joined end to end each bring their header.
    if (names.every((name, index) => name === cells[index])) return [];
    if (cells.slice(names.length).some((cell) => cell.trim() !== "")) {
      const fix = `Put double quotes around a cell that holds ${JSON.stringify(header.delimiter)}.`;
      throw problemAt(place, `it has ${cells.length} cells, and the header has ${names.length}. ${fix}`);
    }
    const named = names.map((name, index) => [name, cells[index] ?? ""] as const);
    return readRow(place, named, warnings) ?? [];
  });
  if (TOTAL.test(rows.at(-1)?.title ?? "")) warnings.push(`${rows.pop()?.place}: it is a total, and is left out.`);
  const unread = names.filter((name) => name !== "" && !isKnownColumn(name));
  // A tracker exports dozens of columns that nobody expects in a task.
  if (unread.length > 0 && !rows.some(({ origin }) => origin)) {
    warnings.push(`These columns are not read: ${listSome([...new Set(unread)], 10)}.`);
  }
  return { rows, warnings };
}

/** The line, and the way of splitting it, that gives the most columns that Crew knows. */
export function findHeader(lines: readonly string[]): Header | undefined {
  const candidates = lines.slice(0, HEADER_LINES).flatMap((text, index) =>
    DELIMITERS.map((delimiter) => {
      const [names = []] = parse(text, { delimiter, trim: true, relax_quotes: true, skip_records_with_error: true });
      return { delimiter, line: index + 1, names, known: names.filter(isKnownColumn).length };
    }),
  );
  const [best] = candidates.sort((a, b) => b.known - a.known || a.line - b.line || b.names.length - a.names.length);
  return best?.names.some(isTitleColumn) ? best : undefined;
}

function readRecords(body: string, header: Header, relax_quotes = false): { cells: string[]; line: number }[] {
  const records: { cells: string[]; line: number }[] = [];
  let line = header.line + 1;
  const on_record: Options["on_record"] = (cells, { lines }) => {
    records.push({ cells, line });
    line = header.line + lines + 1;
    return null;
  };
  try {
    parse(body, { delimiter: header.delimiter, trim: true, relax_column_count: true, relax_quotes, on_record });
    return records;
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    // A quote inside a bare cell, as in 13" screen, can mean nothing else. One that is left open would swallow rows.
    if (!relax_quotes && codeOf(error) === "INVALID_OPENING_QUOTE") return readRecords(body, header, true);
    const fix = 'End a quoted cell with ", and write each quote inside it twice.';
    throw problemAt(`line ${line}`, `a cell's quotes do not pair up. ${fix}`);
  }
}
