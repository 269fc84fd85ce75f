import { createRequire } from "node:module";

let stringWidth: typeof import("string-width") | undefined;

/** The columns that text takes on a terminal. */
export function widthOf(text: string): number {
  if (/^[ -~…]*$/.test(text)) return text.length;
  // It takes half as long to load as Node does to start, and most output never needs it.
  stringWidth ??= createRequire(import.meta.url)("string-width");
  return stringWidth?.default(text) ?? text.length;
}
