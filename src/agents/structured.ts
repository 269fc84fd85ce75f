import { z } from "zod";
import { describeIssues, messageOf } from "../system/errors.js";

type JsonSchema = z.core.JSONSchema.JSONSchema;
type Reading<T> = { ok: true; value: T } | { ok: false; problem: string };

const REPAIR = "Reply again with only the JSON, complete and matching the schema.";
/** What JSON can hold outside its strings, brackets aside. */
const BARE = new Set(" \t\r\n,:0123456789+-.Etruefalsn");
const STRICT_FORMATS = new Set("date-time time date duration email hostname ipv4 ipv6 uuid".split(" "));

/**
 * Finds the value that a reply holds, bare, fenced or among prose. Of several, the provider's own parse
 * wins, and then the last that fits the schema. A `problem` is worded for the model's repair turn.
 */
export function readStructured<T>(schema: z.ZodType<T>, reply: { report: string; structured?: unknown }): Reading<T> {
  const spans = bracketedSpans(reply.report);
  if (reply.structured != null) spans.push({ text: JSON.stringify(reply.structured), closed: true });
  // Prose has brackets too, so if nothing fits, report the problem of the longest span, which is the likeliest answer.
  let likeliest = { length: 1, problem: "Your reply holds no JSON." };
  for (const { text, closed } of spans.reverse()) {
    if (!closed && text.length <= likeliest.length) continue;
    const reading = readSpan(schema, text);
    if (reading.ok) return reading;
    if (text.length > likeliest.length) likeliest = { length: text.length, problem: reading.problem };
  }
  return { ok: false, problem: `${likeliest.problem} ${REPAIR}` };
}

function readSpan<T>(schema: z.ZodType<T>, text: string): Reading<T> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    return { ok: false, problem: `The JSON in your reply is broken or cut short (${messageOf(error)}).` };
  }
  let parsed = schema.safeParse(value);
  if (!parsed.success) {
    // Under `jsonSchemaOf` a model says null for an optional field that it leaves out.
    dropRefusedNulls(value, parsed.error.issues);
    parsed = schema.safeParse(value);
  }
  if (parsed.success) return { ok: true, value: parsed.data };
  return { ok: false, problem: `The JSON in your reply does not fit the schema (${describeIssues(parsed.error)}).` };
}

function dropRefusedNulls(value: unknown, issues: readonly z.core.$ZodIssue[]): void {
  const child = (parent: unknown, key: PropertyKey): unknown =>
    typeof parent === "object" && parent !== null ? Reflect.get(parent, key) : undefined;
  for (const issue of issues) {
    const key = issue.path.at(-1);
    const parent = issue.path.slice(0, -1).reduce(child, value);
    const refused = issue.path.reduce(child, value);
    if (refused === null && typeof key === "string") Reflect.deleteProperty(Object(parent), key);
    else if (issue.code === "invalid_union") dropRefusedNulls(refused, issue.errors.flat());
  }
}

/**
 * The outermost stretches that start like JSON, in order. A bracket that was still open when a scan failed
 * would fail at the same place, so it is not tried again, and no character is read more than three times.
 */
function bracketedSpans(report: string): { text: string; closed: boolean }[] {
  const spans = [];
  const unclosed = new Uint8Array(report.length);
  for (let start = 0; start < report.length; start++) {
    if ((report[start] !== "{" && report[start] !== "[") || unclosed[start]) continue;
    const { end, open } = scan(report, start);
    const closed = open.length === 0;
    // "[see below]" is prose, not an attempt at JSON.
    const text = report.slice(start, end + 1);
    if (closed || text.includes('"')) spans.push({ text, closed });
    if (closed) start = end;
    for (const bracket of open) unclosed[bracket] = 1;
  }
  return spans;
}

/** Reads from a bracket to its partner, or to the first character that JSON cannot have there. */
function scan(text: string, start: number): { end: number; open: number[] } {
  const open: number[] = [];
  let quoted = false;
  let end = start;
  for (; end < text.length; end++) {
    const char = text.charAt(end);
    if (quoted) {
      if (char === "\n") break;
      if (char === "\\") end++;
      else if (char === '"') quoted = false;
    } else if (char === '"') quoted = true;
    else if (char === "{" || char === "[") open.push(end);
    else if (char === "}" || char === "]") {
      if (text[open.at(-1) ?? start] !== (char === "}" ? "{" : "[")) break;
      open.pop();
      if (open.length === 0) break;
    } else if (!BARE.has(char)) break;
  }
  return { end, open };
}

/**
 * The JSON Schema of what `schema` accepts, in the subset that OpenAI's strict mode takes: every property
 * is required, an optional one may be null, and no others are allowed. That subset has no records.
 */
export function jsonSchemaOf(schema: z.ZodType): Record<string, unknown> {
  const { $schema: _dialect, ...root } = z.toJSONSchema(schema, { io: "input" });
  return strict(root);
}

function strict(source: JsonSchema | boolean): JsonSchema {
  if (typeof source === "boolean") return {};
  const { default: _unsupported, oneOf, format, ...node } = source;
  if (format && STRICT_FORMATS.has(format)) node.format = format;
  const choices = oneOf ?? node.anyOf;
  if (choices) node.anyOf = choices.map(strict);
  if (node.items) node.items = Array.isArray(node.items) ? node.items.map(strict) : strict(node.items);
  if (node.$defs) node.$defs = Object.fromEntries(Object.entries(node.$defs).map(([id, def]) => [id, strict(def)]));
  if (node.type !== "object") return node;
  if (!node.properties) throw new Error("A reply's schema cannot hold a record. Use an array of entries.");
  const properties = Object.entries(node.properties).map(([name, property]): [string, JsonSchema] => [
    name,
    node.required?.includes(name) ? strict(property) : { anyOf: [strict(property), { type: "null" }] },
  ]);
  const required = Object.keys(node.properties);
  return { ...node, properties: Object.fromEntries(properties), required, additionalProperties: false };
}
