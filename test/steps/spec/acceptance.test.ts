import { expect, it } from "vitest";
import { readStructured } from "../../../src/agents/structured.js";
import { parseSettings } from "../../../src/settings/load.js";
import { judge, reviewReplySchema } from "../../../src/steps/spec/certify.js";
import { requirementsOf } from "../../../src/task/scope.js";
import { aspects, criterion, review } from "./replies.js";

const requirements = requirementsOf("nav", ["Tab works.", "Escape works."], "");
const read = (reply) => readStructured(reviewReplySchema(requirements), { report: JSON.stringify(reply) });
const both = (more) => [criterion("nav", 0, more), criterion("nav", 1)];
const exception = { reason: "Shift+Tab is left out", material: true };

function reasonsFor(reply, status = "passed") {
  const checks = [{ repositoryId: "app", command: "npm test", status, summary: "" }];
  const verification = { session: "s", checks, unverifiedRepositories: [] };
  return judge(read(reply).value, requirements, verification, parseSettings({}, "").review).reasons;
}

it.each([
  ["skips a criterion", [criterion("nav", 0)], "not certified: nav[1]"],
  ["certifies one twice", [...both(), criterion("nav", 0)], "nav[0] appears twice"],
  ["invents one", [...both(), criterion("other", 0)], "other[0] is none of the frozen"],
  ["gives no evidence", both({ evidence: [" "] }), "evidence"],
  ["gives an exception no reason", both({ status: "exception" }), "exception with no reason"],
])("refuses a report that %s", (_name, criteria, problem) => {
  expect(read(review(criteria)).problem).toContain(problem);
});

it.each([
  ["an overall score under 70", review(both(), { score: 69.5 }), "overall score is 69.5"],
  ["a security score under 75", review(both(), { aspects: aspects({ security: 74 }) }), "security score is 74"],
  ["another aspect under 60", review(both(), { aspects: aspects({ test_coverage: 59 }) }), "test_coverage score is 59"],
  ["a blocked criterion", review(both({ status: "blocked" })), "nav[0] is blocked"],
  ["a pending criterion", review(both({ status: "pending" })), "nav[0] is pending"],
  ["a material exception", review(both({ status: "exception", exception })), "cannot accept this material"],
  ["a material exception that is called met", review(both({ exception })), "cannot accept this material"],
  ["a finding", review(both(), { findings: ["It traps the focus."] }), "traps the focus"],
  ["no approval", review(both(), { approved: false }), "did not approve"],
])("blocks on %s", (_name, reply, reason) => {
  expect(reasonsFor(reply)).toEqual([expect.stringContaining(reason)]);
});

it("blocks on a failed required check, whatever the reviewer says of it", () => {
  const reply = review(both(), { inspections: [{ name: "app: npm test", status: "passed", evidence: "Trust me." }] });
  expect(reasonsFor(reply)).toEqual([]);
  expect(reasonsFor(reply, "failed")).toEqual(["app: npm test failed."]);
});
