import { type Line, oneLine, paint, print, type Span, type Text, terminalWidth, textOf, widthOf } from "./output.js";

const GAP = "  ";
const NARROWEST = 12;

export interface Column<Row> {
  /** A table whose headers are all empty has no header line. */
  header: string;
  cell(row: Row): Text;
  right?: boolean;
  /** It is cut short when the table is wider than the terminal. */
  shrinks?: boolean;
}

/** Aligned lines for `print`. A column with nothing in it is left out. */
export function table<Row>(
  rows: readonly Row[],
  columns: readonly Column<NoInfer<Row>>[],
  width = terminalWidth(),
): Line[] {
  const headed = columns.some(({ header }) => header !== "");
  const filled = columns
    .map((column) => ({ ...column, cells: rows.map((row) => flat(column.cell(row))) }))
    .filter(({ cells }) => cells.some(({ text }) => text !== ""))
    .map((column) => {
      const cells = headed ? [paint("dim", column.header), ...column.cells] : column.cells;
      return { ...column, cells, width: cells.reduce((most, { text }) => Math.max(most, widthOf(text)), 0) };
    });

  let excess = filled.reduce((sum, column) => sum + column.width + GAP.length, -GAP.length) - width;
  for (; excess > 0; excess--) {
    const [widest] = filled.filter(({ shrinks }) => shrinks).sort((a, b) => b.width - a.width);
    if (!widest || widest.width <= NARROWEST) break;
    widest.width--;
  }

  return (filled[0]?.cells ?? []).map((_, row) => {
    const line = filled.flatMap(({ cells, width, right }) => {
      const text = cut(cells[row]?.text ?? "", width);
      const padding = " ".repeat(width - widthOf(text));
      const cell = paint(cells[row]?.tone, text);
      return right ? [padding, cell, GAP] : [cell, padding, GAP];
    });
    return line.slice(0, line.findLastIndex((part) => textOf(part).trim() !== "") + 1);
  });
}

export function printTable<Row>(rows: readonly Row[], columns: readonly Column<NoInfer<Row>>[]): void {
  print(...table(rows, columns));
}

/** Labels with their values beside them. One with no value is left out, and no value is cut. */
export function fields(pairs: readonly (readonly [label: string, value: Line | null | undefined | false])[]): Line[] {
  const given = pairs.flatMap(([label, value]) => (value ? [{ label, parts: [value].flat() }] : []));
  const width = Math.max(...given.map(({ label }) => label.length)) + GAP.length;
  return given.map(({ label, parts }) => [paint("dim", label.padEnd(width)), ...hang(parts, width)]);
}

export function indent(lines: readonly Line[], width = 2): Line[] {
  return lines.map((line) => [" ".repeat(width), ...hang([line].flat(), width)]);
}

function hang(parts: readonly Text[], width: number): Span[] {
  return parts.map((part) => paint(toneOf(part), textOf(part).replace(/\n(?!\n)/g, `\n${" ".repeat(width)}`)));
}

/** The start of `text`, in at most `width` columns of a terminal. */
export function cut(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let kept = "";
  let used = 1;
  for (const { segment } of new Intl.Segmenter().segment(text)) {
    used += widthOf(segment);
    if (used > width) break;
    kept += segment;
  }
  return `${kept}…`;
}

function toneOf(text: Text) {
  return typeof text === "string" ? undefined : text.tone;
}

function flat(text: Text): Span {
  return paint(toneOf(text), oneLine(textOf(text)));
}
