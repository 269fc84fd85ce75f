import type { Span } from "./output.js";
import { widthOf } from "./width.js";

const DEEPEST_HANG = 24;
/** A word, or a command, which must stay on one line to be pasted: in backticks, or from its name to the line's end. */
const UNBROKEN = /(?<=^| {2}|: )(?:crew|git|npm|dispatch) .*|`[^`]{1,80}`\S*|\S+/g;

/** Breaks long lines between words. What follows a break hangs under the text, past any label. */
export function wrap(spans: readonly Span[], width: number): Span[] {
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
