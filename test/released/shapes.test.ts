// Shows that the surface test can fail, and that it lets a surface grow.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { z } from "zod";
import { scratch, writeFiles } from "../support/scratch.js";
import { readTypes } from "./read-types.mjs";
import { CHECKOUT, recorded } from "./releases.mjs";
import { losses, parseTable, supplied } from "./shapes.mjs";
import { describeSchema } from "./surfaces.mjs";

const TYPES = `
declare class Home { #private; path(name: string): string; }
interface Lander { land(branch: string, depth?: number): Promise<"landed" | "refused">; next: Lander; }
export interface StepContext { home: Home; lander: Lander; memo?: { read(): string }; }
export type Outcome = { kind: "completed"; notes: string } | { kind: "failed" };
export declare function run(options: { step(context: StepContext): Outcome; port?: number }): void;
export declare function open(context: StepContext): void;
export {};`;

/** A change is `[what, from, to, a loss that it causes]`. */
const TYPE_CHANGES = [
  ["a renamed type", /Lander/g, "Merger"],
  ["a new member", "home: Home;", "home: Home; clock: Date;"],
  ["a new method of a class", "#private;", "#private; size(): number;"],
  ["a new optional parameter", "depth?: number", "depth?: number, force?: boolean"],
  ["a wider parameter", "branch: string", "branch: string | URL"],
  ["a new outcome", '{ kind: "failed" }', '{ kind: "failed" } | { kind: "parked" }'],
  ["a function that asks for less", "open(context: StepContext", 'open(context: Pick<StepContext, "home">'],
  ["a removed export", "export declare function open", "declare function open", "open is gone"],
  ["a removed method of a class", "path(name: string): string;", "", "home.path is gone"],
  ["a removed optional member", "memo?: { read(): string };", "", "memo is gone"],
  ["a member that became optional", "lander:", "lander?:", "lander may now be missing"],
  ["a narrower parameter", "branch: string", 'branch: "main"', 'was string and is "main"'],
  ["a parameter that became required", "depth?:", "depth:", "land(parameters).1 is now required"],
  ["a new required option", "port?: number", "port?: number; host: string", "host is new and required"],
  ["a wider result", '"refused">', '"refused" | null>', "may now be null"],
  ["a removed outcome", ' | { kind: "failed" }', "", "lost"],
  ["more asked of an outcome", "notes: string", "notes: string; cost: number", "cost is new and required"],
];

function expectLoss(found, loss) {
  expect(found).toEqual(loss ? expect.arrayContaining([expect.stringContaining(loss)]) : []);
}

describe("types", () => {
  let tables = [];
  beforeAll(() => {
    const folder = scratch();
    const texts = [TYPES, ...TYPE_CHANGES.map(([, from, to]) => TYPES.replace(from, to))];
    expect(new Set(texts).size).toBe(texts.length);
    writeFiles(folder, Object.fromEntries(texts.map((text, index) => [`${index}.d.mts`, text])));
    tables = readTypes(
      CHECKOUT,
      texts.map((_, index) => ({ exports: join(folder, `${index}.d.mts`) })),
    );
  });

  it.each(TYPE_CHANGES.map(([what, , , loss], index) => ({ what, loss, index })))("judges $what", ({ loss, index }) => {
    expectLoss(losses(tables[0], tables[index + 1]), loss);
  });
});

const FIELDS = { title: z.string().max(10), priority: z.enum(["high", "low"]).optional() };

it.each([
  ["in", "a new optional field", { brief: z.string().optional() }],
  ["in", "a higher limit", { title: z.string().max(11) }],
  ["out", "a new field", { brief: z.string() }],
  ["in", "a new required field", { brief: z.string() }, "brief is new and required"],
  ["in", "a lower limit", { title: z.string().max(9) }, "has maxLength 9, and had 10"],
  ["in", "a new limit", { title: z.string().min(1).max(10) }, "has minLength 1, and had none"],
  ["in", "fewer choices", { priority: z.enum(["high"]).optional() }, 'lost "low"'],
  ["out", "a field that may be null", { title: z.string().nullable() }, "may now be null"],
])("judges a schema that goes %s, with %s", (way, _what, changes, loss) => {
  function tableOf(fields) {
    const table = new Map();
    const shape = describeSchema(table, z.toJSONSchema(z.strictObject(fields)), "task");
    return table.set("root", { has: { task: supplied(way, shape) } });
  }
  expectLoss(losses(tableOf(FIELDS), tableOf({ ...FIELDS, ...changes })), loss);
});

it.each([
  ["types", '"remark":', "record.remark is gone"],
  ["types", '"exclusively":', "repository.exclusively is gone"],
  ["package", '"readOnly":', "values.readOnly is gone"],
  ["commands", '"registry?":', "crew.release.registry is gone"],
  ["commands", '"--parked?":', "crew.add.--parked is gone"],
  ["http", '"GET /metrics":', "GET /metrics is gone"],
  ["http", '"park_reason":', "park_reason is gone"],
  ["http", '\\"worker\\"', 'scopes lost "worker"'],
  ["mcp", '"title":', "title is gone"],
])("finds that the recorded %s no longer have %s", (surface, name, loss) => {
  const text = readFileSync(recorded("3792d4c", `${surface}.jsonl`), "utf8");
  expectLoss(losses(parseTable(text), parseTable(text.replaceAll(name, name.replace(/\w/, "x")))), loss);
});
