import { describe, expect, it } from "vitest";
import { judgeConfig, readPolicy } from "../../src/api/config.js";
import { workflowOf } from "../../src/workflow/definition.js";
import { nextMove } from "../../src/workflow/next-move.js";
import { catalog, NOW, readyTask, secondsAgo, session } from "../support/planning.js";

function move(task, config = {}, workflow = workflowOf(catalog, task)) {
  const found = nextMove(task, workflow, readPolicy(config), NOW);
  return { ...found, is: `${found.kind} ${found.step?.name ?? found.name ?? ""}`.trim() };
}

it.each([
  ["no session", readyTask(), "run Triage"],
  ["no workflow", readyTask(null, { workflow: null }), "run Triage"],
  ["a playtest", readyTask(null, { workflow: "playtest" }), "run QA"],
  ["a running session", readyTask(session("Map", "running"), { recover_to: "Build" }), "running"],
  ["a completed step", readyTask(session("Map", "completed")), "run Build"],
  ["a named next step", readyTask(session("Integrate", "completed", { next: "Build" })), "run Build"],
  ["the last step", readyTask(session("QA", "completed"), { sessions: 99 }), "done"],
  ["a rejection", readyTask(session("QA", "rejected"), { rejections: 1 }), "run Build"],
  ["a rejected doc", readyTask(session("Review", "rejected"), { rejections: 1, workflow: "docs" }), "run Write"],
  ["a failure", readyTask(session("Map", "failed"), { failures: 2 }), "run Map"],
  ["a time-out at the cap", readyTask(session("Map", "timed_out"), { failures: 3 }), "park Map"],
  ["a wait that is over", readyTask(session("Build", "paused", { wait_until: secondsAgo(1) })), "run Build"],
  ["a wait that lasts", readyTask(session("Build", "paused", { wait_until: secondsAgo(-1) })), "wait Build"],
  ["a step that is gone", readyTask(session("Polish", "completed")), "unknown_step Polish"],
  ["a recovery", readyTask(session("QA", "failed"), { failures: 9, recover_to: "Map" }), "run Map"],
  ["a recovery to no step", readyTask(null, { recover_to: "Nowhere" }), "unknown_step Nowhere"],
  ["being reopened", readyTask(session("QA", "completed"), { restarted_at: secondsAgo(5) }), "run Triage"],
])("knows what follows %s", (_, task, expected) => {
  expect(move(task).is).toBe(expected);
});

describe("the caps", () => {
  const failing = (failures) => readyTask(session("Build", "failed", { failure_reason: "No luck." }), { failures });

  it("park with the step and the count", () => {
    expect(move(failing(3)).note).toMatch(/^Build failed 3 times in a row.*No luck/);
    expect(move(readyTask(session("Review", "rejected"), { rejections: 2 })).note).toMatch(/^Review .* 2 rejections/);
    expect(move(readyTask(session("Map", "completed"), { sessions: 40 })).note).toMatch(/Build after 40 sessions/);
  });

  it.each([
    ["5", "run"],
    ["4 tries", "park"],
    ["0", "run"],
    ["-1", "run"],
    ["many", "park"],
  ])("read maxConsecutiveFailures=%s with parseInt", (maxConsecutiveFailures, kind) => {
    expect(move(failing(4), { maxConsecutiveFailures }).kind).toBe(kind);
  });

  it("give way to a workflow's own rework budget", () => {
    const task = readyTask(session("Review", "rejected"), { rejections: 3 });
    const budget = (reworkBudget) => move(task, {}, { ...workflowOf(catalog, task), reworkBudget }).kind;
    expect([budget(4), budget(3)]).toEqual(["run", "park"]);
  });

  it("park a task over its budget before an agent, and let paid work land", () => {
    const after = (step) => move(readyTask(session(step, "completed"), { cost: { usd: 5 } }), { taskBudgetUsd: "5" });
    expect([after("Build").is, after("Review").is]).toEqual(["park Review", "run Integrate"]);
  });

  it("store a bad value for the two lenient keys, and refuse one for the others", () => {
    expect(judgeConfig("maxConsecutiveRejections", "two").kind).toBe("doubtful");
    for (const [key, value] of Object.entries({
      maxSessionsPerTask: "4x",
      pollSchedule: "0 0 30 2 *",
      dailyBudgetUsd: "$5",
    })) {
      expect(judgeConfig(key, value).kind).toBe("bad");
    }
  });
});

it("doubles the backoff up to fifteen minutes, and skips it for a task that was queued again", () => {
  const seconds = (failures, config) => {
    const task = readyTask(session("Map", "failed", { ended_at: secondsAgo(0) }), { failures });
    return ((move(task, { maxConsecutiveFailures: "0", ...config }).until ?? NOW) - NOW) / 1000;
  };
  expect([0, 1, 2, 3, 6, 5000].map((failures) => seconds(failures))).toEqual([0, 30, 60, 120, 900, 900]);
  expect(seconds(2, { retryBackoffSeconds: "0" })).toBe(0);
});
