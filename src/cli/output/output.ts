import { createRequire } from "node:module";

const TONES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, blue: 34, magenta: 35, cyan: 36 };

export type TextStyle = keyof typeof TONES;

/** Colour is kept apart from the text, so that every control character in the text can be escaped on writing. */
export interface Span {
  text: string;
  tone: TextStyle | undefined;
}
export type Text = string | Span;
export type Line = Text | readonly Text[];

export const EXIT = { success: 0, failure: 1, needsPerson: 2 } as const;

export function paint(tone: TextStyle | undefined, text: string): Span {
  return { tone, text };
}

export function textOf(text: Text): string {
  return typeof text === "string" ? text : text.text;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it removes
const COLOUR_CODES = /\u001b\[[0-9;]*m/g;
/** Control characters but for the line feed and the tab, and the marks that reorder what follows them. */
const CONTROLS = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text that cannot move the cursor, set the title or hide itself. Anything that would is shown as an escape. */
export function escapeControls(text: string): string {
  return text.replace(COLOUR_CODES, "").replaceAll("\r\n", "\n").replace(CONTROLS, escaped);
}

export function oneLine(text: string): string {
  return escapeControls(text).replace(/\s+/g, (gap) => (/[\n\t]/.test(gap) ? " " : gap));
}

export function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

export function render(line: Line, colour: boolean, width = Infinity): string {
  const spans = [line]
    .flat()
    .map((part) => paint(typeof part === "string" ? undefined : part.tone, escapeControls(textOf(part))));
  return (width < Infinity ? wrap(spans, width) : spans)
    .map(({ text, tone }) => (colour && tone && text ? `\u001b[${TONES[tone]}m${text}\u001b[0m` : text))
    .join("");
}

export function hasColour(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== "dumb";
}

function write(stream: NodeJS.WriteStream, lines: readonly Line[], width = Infinity): void {
  const colour = hasColour(stream);
  stream.write(lines.map((line) => `${render(line, colour, width)}\n`).join(""));
}

/** Results, on stdout. Each argument is a line: a string, a painted span, or a list of those. */
export function print(...lines: Line[]): void {
  write(process.stdout, lines);
}

/** Like `print`, for prose: on a terminal, long lines are wrapped between words. */
export function say(...lines: Line[]): void {
  write(process.stdout, lines, terminalWidth());
}

/** Progress and hints, on stderr. */
export function note(...lines: Line[]): void {
  write(process.stderr, lines, terminalWidth(process.stderr));
}

/** A dimmed `note`. */
export function hint(text: string): void {
  note(paint("dim", text));
}

export function warn(message: string): void {
  note([paint("yellow", "warning: "), message]);
}

/** A line about work that a command is doing, on stderr. */
export function showProgress(kind: "command" | "output" | "note" | "warning", text: string): void {
  if (kind === "warning") warn(text);
  else if (kind === "command") note(paint("cyan", `$ ${text}`));
  else note(paint("dim", kind === "output" ? `  ${text}` : text));
}

export interface JsonFlag {
  json?: boolean;
}

export function printJson(value: unknown): void {
  writeJson(JSON.stringify(value, null, process.stdout.isTTY ? 2 : 0));
}

/** One value of a stream, which takes one line even on a terminal. */
export function printJsonLine(value: unknown): void {
  writeJson(JSON.stringify(value));
}

function writeJson(json: string): void {
  // JSON.stringify leaves DEL and the C1 controls as they are.
  process.stdout.write(`${json.replace(CONTROLS, escaped)}\n`);
}

/** How wide a line may be. Output that goes to a file or a pipe is never cut. */
export function terminalWidth(stream: NodeJS.WriteStream = process.stdout): number {
  return (stream.isTTY && stream.columns) || Infinity;
}

const DEEPEST_HANG = 24;
/** A word, or a command, which must stay on one line to be pasted: in backticks, or from its name to the line's end. */
const UNBROKEN = /(?<=^| {2}|: )(?:crew|git|npm|dispatch) .*|`[^`]{1,80}`\S*|\S+/g;

/** Breaks long lines between words. A continued line is indented to where the text starts, after any label. */
function wrap(spans: readonly Span[], width: number): Span[] {
  const breaks = new Map<number, string>();
  let offset = 0;
  for (const line of spans
    .map(({ text }) => text)
    .join("")
    .split("\n")) {
    for (const [at, hang] of breaksIn(line, width)) breaks.set(offset + at, `\n${" ".repeat(hang)}`);
    offset += line.length + 1;
  }
  offset = 0;
  return spans.map(({ text, tone }) => {
    const start = offset;
    offset += text.length;
    return { tone, text: text.replace(/ /g, (space, at: number) => breaks.get(start + at) ?? space) };
  });
}

function* breaksIn(line: string, width: number): Generator<[at: number, hang: number]> {
  if (widthOf(line) <= width) return;
  const hang = /^.* {2}(?=\S)/.exec(line.slice(0, DEEPEST_HANG))?.[0].length ?? 0;
  let column = 0;
  let end = 0;
  for (const { 0: word, index } of line.matchAll(UNBROKEN)) {
    column += index - end + widthOf(word);
    end = index + word.length;
    if (column <= width || index <= hang || line[index - 1] !== " ") continue;
    yield [index - 1, hang];
    column = hang + widthOf(word);
  }
}

let stringWidth: typeof import("string-width") | undefined;

/** The columns that text takes on a terminal. */
export function widthOf(text: string): number {
  if (/^[ -~…]*$/.test(text)) return text.length;
  // It takes half as long to load as Node does to start, and most output never needs it.
  stringWidth ??= createRequire(import.meta.url)("string-width");
  return stringWidth?.default(text) ?? text.length;
}
