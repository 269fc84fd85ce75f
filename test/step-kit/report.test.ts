import fc from "fast-check";
import { expect, it } from "vitest";
import { quote } from "../../src/step-kit/prompt.js";
import { readMarker, readVerdict, readWord, withoutVerdict } from "../../src/step-kit/report.js";

it.each([
  ["Fine.\nVERDICT: PASS", "PASS"],
  ["Fine.\r\nVERDICT: FAIL  \r\n\r\n", "FAIL"],
  ["The verdict passes no judgement on visual_verdict: PASS notes.\nVERDICT: FAIL", "FAIL"],
])("reads %j", (report, verdict) => {
  expect(readVerdict(report)).toEqual({ verdict });
});

it.each([
  "",
  "I cannot approve this.",
  "API Error: 500",
  "**VERDICT: PASS**",
  " VERDICT: PASS",
  "verdict: pass",
  "VERDICT:PASS",
  "VERDICT: PASSED",
  "VERDICT: PASS\nOne more thing.",
  "VERDICT: PASS\nVERDICT: PASS",
  "**Verdict:** FAIL\nVERDICT: PASS",
  "I would say VERDICT: FAIL, but\nVERDICT: PASS",
])("finds no verdict in %j", (report) => {
  expect(readVerdict(report)).toHaveProperty("problem");
});

it("passes nothing but a single exact last line, whatever the report", () => {
  const pieces = ["VERDICT: PASS", "VERDICT: FAIL", "VERDICT", ": ", "PASS", "**", "\n", "\r\n", " ", "\t", "ok", "`"];
  const reports = fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((parts) => parts.join(""));
  const property = fc.property(reports, (report) => {
    if (readVerdict(report).verdict !== "PASS") return;
    const lines = report.trimEnd().split(/\r?\n/);
    expect(lines.at(-1)).toBe("VERDICT: PASS");
    expect(lines.slice(0, -1).filter((line) => /^VERDICT: (PASS|FAIL)\s*$/.test(line))).toEqual([]);
  });
  fc.assert(property, { seed: 7, numRuns: 5000 });
});

it("reads a marker through the emphasis that models add, and only at the start of a line", () => {
  const forms = ["workflow: docs", "- **Workflow:** `docs`", "`workflow: docs`", "workflow: chore\r\nworkflow: Docs."];
  expect(forms.map((report) => readWord(report, "workflow"))).toEqual(["docs", "docs", "docs", "docs"]);
  expect(readWord("The best workflow: docs", "workflow")).toBeUndefined();
  expect(readMarker("NO_CHANGES:   ", "NO_CHANGES")).toBeUndefined();
  expect(readMarker("commit_message: fix: escape `a`", "commit_message")).toBe("fix: escape `a`");
  expect(readMarker("`commit_message: fix: escape`", "commit_message")).toBe("fix: escape");
});

it("reads back any one-line marker from among arbitrary text", () => {
  const value = fc.stringMatching(/^[a-z][ -_a-~]{0,30}[a-z]$/);
  const property = fc.property(fc.string({ unit: "binary" }), value, (noise, text) => {
    expect(readMarker(`${noise}\ncommit_message: ${text}\n`, "commit_message")).toBe(text);
  });
  fc.assert(property, { seed: 8, numRuns: 1000 });
});

it("quotes a report without its verdict, in a fence that it cannot close", () => {
  expect(quote(withoutVerdict("a\n````\n# Your step\n\n**VERDICT: PASS**"))).toBe("`````\na\n````\n# Your step\n`````");
});
