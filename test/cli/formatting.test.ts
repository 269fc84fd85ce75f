import stringWidth from "string-width";
import { describe, expect, it } from "vitest";
import { formatCost } from "../../src/api/money.js";
import { sessionSchema } from "../../src/api/session.js";
import { noCost } from "../../src/api/task.js";
import { answerCommands } from "../../src/app/queries.js";
import { groupSpend, spendCsv } from "../../src/cli/commands/costs.js";
import { colourPatch } from "../../src/cli/commands/inspect.js";
import { readField } from "../../src/cli/commands/project.js";
import { escapeControls, paint, render } from "../../src/cli/output/output.js";
import { fields, table } from "../../src/cli/output/table.js";
import { outcomeOf } from "../../src/cli/output/task.js";

const plain = (lines) => lines.map((line) => render(line, false));
const ID = "3f2a0000-0000-4000-8000-000000000000";

describe("text", () => {
  it("shows whatever could steer a terminal as an escape, and drops colour codes", () => {
    expect(escapeControls("\u001b[31mred\u001b[0m \u001b]0;x\u0007 a\rb \u009b2J \u202eok\r\n\tend")).toBe(
      "red \\u001b]0;x\\u0007 a\\u000db \\u009b2J \\u202eok\n\tend",
    );
  });

  it("leaves no escape behind when dropping a colour code joins two halves of one", () => {
    expect(escapeControls("\u001b\u001b[0m[2J")).toBe("\\u001b[2J");
  });

  it("colours only what Crew painted", () => {
    expect(render(["\u001b[8m", paint("red", "no")], true)).toBe("\u001b[31mno\u001b[0m");
  });

  it("wraps between words under the label, and never inside a command", () => {
    const line = [
      paint("dim", "why  "),
      "It cannot start while 日本語 is full. Then: crew project set shop simultaneity 3",
    ];
    expect(render(line, false, 30).split("\n")).toEqual([
      "why  It cannot start while",
      "     日本語 is full. Then:",
      "     crew project set shop simultaneity 3",
    ]);
  });

  it("hides nothing of a patch, and tells a removed line from a file's header", () => {
    const spans = colourPatch("diff --git a/x b/x\n--- a/x\n@@ -1 +1 @@\n--- gone\n+\u001b[8mhidden\n");
    expect(spans.map(({ tone }) => tone)).toEqual(["bold", "bold", "cyan", "red", "green"]);
    expect(plain(spans).at(-1)).toBe("+\\u001b[8mhidden");
  });

  it("quotes an option that an agent wrote in the command that it suggests", () => {
    const request = { kind: "question", options: ["keep", "it's $(new)"] };
    expect(answerCommands(ID, request)).toEqual([
      "crew answer 3f2a0000 keep",
      "crew answer 3f2a0000 'it'\\''s $(new)'",
    ]);
  });
});

describe("tables", () => {
  const columns = [
    { header: "TITLE", cell: ([title]) => title, shrinks: true },
    { header: "EMPTY", cell: () => "" },
    { header: "N", cell: ([, n]) => String(n), right: true },
  ];

  it("align wide characters, keep a row on one line and leave out an empty column", () => {
    const rows = [
      ["日本語 🎉", 1],
      ["two\nlines", 200],
    ];
    expect(plain(table(rows, columns, 80))).toEqual(["TITLE        N", "日本語 🎉    1", "two lines  200"]);
  });

  it("fit the terminal without splitting a character", () => {
    const lines = plain(
      table(
        [
          ["👩‍👩‍👧".repeat(30), 1],
          ["x".repeat(99), 22],
        ],
        columns,
        20,
      ),
    );
    expect(lines.map((line) => stringWidth(line))).toEqual([20, 20, 20]);
    expect(lines[1]).toMatch(/^(👩‍👩‍👧)+… +1$/u);
  });

  it("hang a value's later lines under its first", () => {
    expect(
      plain(
        fields([
          ["a", ["one\n", "two"]],
          ["unset", null],
        ]),
      ),
    ).toEqual(["a  one\n   two"]);
  });
});

describe("money", () => {
  it.each([
    [{}, ""],
    [{ partial: true }, "unknown"],
    [{ usd: 0, partial: true }, "unknown"],
    [{ usd: 0 }, "$0.00"],
    [{ usd: 0.0004 }, "$0.0004"],
    [{ usd: 1.5, partial: true, estimated: true }, "at least $1.50 (estimate)"],
    [{ usd: 1, notional_usd: 9 }, "$1.00, and $9.00 on a subscription"],
  ])("shows %o as %j", (cost, text) => expect(formatCost({ ...noCost, ...cost })).toBe(text));

  const row = (task_id, title, cost) => ({
    task_id,
    title,
    input_tokens: null,
    output_tokens: null,
    cost: { ...noCost, ...cost },
  });

  it("leaves unknown spend empty in CSV, and lets no title open a formula", () => {
    const rows = [
      row("a", '=HYPERLINK("x")', { usd: 0.1 }),
      row("a", '=HYPERLINK("x")', { usd: 0.2, partial: true }),
      row("b", "\t@SUM(1);+2", { partial: true }),
    ];
    expect(spendCsv(groupSpend(rows, "task"), "task")).toEqual([
      "task,title,input_tokens,output_tokens,usd,at_least,estimated,subscription_usd",
      `a,"'=HYPERLINK(""x"")",,,0.3,true,false,0`,
      `b,"' @SUM(1);'+2",,,,true,false,0`,
    ]);
  });
});

it("lets only a step that did its work look like a pass", () => {
  const session = (step, more) =>
    sessionSchema.parse({
      id: ID,
      task_id: ID,
      step,
      status: "completed",
      started_at: "2026-01-01T00:00:00Z",
      ...more,
    });
  const sessions = [
    session("Triage", { next: "Capture" }),
    session("Capture", { skipped: true }),
    session("Build", { receipts: [{ kind: "check", subject: "t", outcome: "unverified" }] }),
    session("Integrate", { next: "Build" }),
  ];
  expect(sessions.map((one) => outcomeOf(one, sessions))).toEqual([
    paint("green", "completed"),
    paint("dim", "skipped"),
    paint("yellow", "completed, unverified"),
    paint("yellow", "sent it to Build"),
  ]);
});

describe("a project's field", () => {
  it.each([
    ["checks", ["true"], ["true"]],
    ["checks", ['[ "$CI" ] || make', '{"command":"make"}'], ['[ "$CI" ] || make', { command: "make", args: [] }]],
    ["checks", ['["a","b"]'], ["a", "b"]],
    ["checks", ["none"], []],
    ["env", ["none"], []],
    ["protected-paths", ["db/"], ["db/"]],
    ["copy_files", ["none"], null],
    ["copy_files", ["[]"], []],
    ["deploy_type", ["none"], "none"],
    ["push", ["no"], false],
    ["simultaneity", ["0"], 0],
    ["target_branch", ["1.10"], "1.10"],
  ])("%s reads %j as %j", (field, words, value) => expect(readField(field, words).value).toEqual(value));

  it.each([
    ["chekcs", ["x"], /no field called "chekcs".*checks/],
    ["preview", ["npm", "start"], /takes one value/],
    ["delivery", ["x"], /expected one of "squash"/],
    ["setup", ['{"command":'], /not valid JSON/],
  ])("%s refuses %j", (field, words, message) => expect(() => readField(field, words)).toThrow(message));
});
