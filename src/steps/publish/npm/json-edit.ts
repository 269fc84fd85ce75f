import { applyEdits, type Edit, visit } from "jsonc-parser/lib/esm/main.js";

/**
 * Replaces the strings that lie at `paths` in a JSON document, and counts them. Every other byte stays, which parsing
 * and printing cannot promise: it would respell escapes and numbers, and reorder keys.
 */
export function replaceStrings(json: Buffer, paths: readonly string[][], value: string) {
  // In Latin-1 each byte is one character, so bytes that are not valid UTF-8 come back as they were.
  const asBytes = (data: unknown) => Buffer.from(JSON.stringify(data)).toString("latin1");
  const text = json.toString("latin1");
  const wanted = new Set(paths.map(asBytes));
  const edits: Edit[] = [];
  visit(text, {
    onLiteralValue(old, offset, length, _line, _column, pathOf) {
      if (typeof old !== "string" || !wanted.has(JSON.stringify(pathOf()))) return;
      edits.push({ offset, length, content: asBytes(value) });
    },
  });
  return { json: Buffer.from(applyEdits(text, edits), "latin1"), count: edits.length };
}
