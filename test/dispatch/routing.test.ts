import { expect, it } from "vitest";
import { plan } from "../../src/dispatch/plan.js";
import { placementFor } from "../../src/hosts/routing.js";
import { factsOf, NOW, readyTask, secondsAgo, session, stateOf } from "../support/planning.js";

const host = (name, more) => ({
  name,
  queue: "crew",
  slots: 1,
  version: "1",
  seen_at: secondsAgo(1),
  online: true,
  ...more,
});
const on = (name) => ({ worker: { host: name, pid: 1, start: "1", run: "run" } });

function decide(tasks, hosts, { project, role = "router" } = {}) {
  const state = stateOf(tasks, { hosts, projects: [{ id: "shop", repo_url: "/srv/shop.git", ...project }] });
  return plan(state, factsOf({ providers: [], maxWorkers: 1 }, { placement: placementFor(role, state) }), NOW)
    .decisions;
}

it("queues as many tasks as the project may run, whatever providers and slots the dispatcher has", () => {
  const decisions = decide([readyTask(), readyTask(), readyTask()], [], { project: { queue: "gpu" } });
  expect(decisions.map(({ route, code }) => route?.queue ?? code)).toEqual(["gpu", "gpu", "project_full"]);
  expect(decisions[0].reason).toContain("no host serves. Join one: crew worker --queue gpu");
});

it("says what a project lacks for hosts to run it", () => {
  expect(decide([readyTask()], [], { project: { repo_url: null } })[0].fix).toBe("crew project set shop repo_url URL");
  expect(decide([readyTask()], [], { project: { push: false } })[0].fix).toBe("crew project set shop push true");
});

it("sends a run that one host gave back to the freest of the others, and waits if all did", () => {
  const task = readyTask();
  const declined = [{ task_id: task.id, after: null, reason: "No disk.", fix: "Free some.", until: secondsAgo(-9) }];
  const others = [
    host("b"),
    host("c", { slots: 3 }),
    host("d", { slots: 9, queue: "gpu" }),
    host("e", { slots: 9, online: false }),
  ];
  expect(decide([task], [host("a", { declined }), ...others])[0].route).toEqual({ queue: "host:c", expires: true });
  expect(decide([task], [host("a", { declined }), host("b", { declined })])[0]).toMatchObject({
    ...{ code: "no_host", reason: "On a, b: No disk.", fix: "Free some.", until: new Date(secondsAgo(-9)) },
  });
});

it("keeps a gated task on its host, also after a session that recorded nothing, and gives its slot to another meanwhile", () => {
  const gated = readyTask(session("Build", "timed_out", on("a")), { workflow: "gated" });
  expect(decide([gated], [host("a"), host("b")])[0].route).toEqual({ queue: "host:a", expires: false });
  const decisions = decide([gated, readyTask()], [host("a", { online: false }), host("b")], {
    project: { simultaneity: 1 },
  });
  expect(decisions).toMatchObject([{ code: "no_host" }, { action: "start" }]);
});

it("holds a task that began under the other launcher, until a person says where it restarts", () => {
  const local = session("Build", "completed", { worker: { host: "here", pid: 1, start: "1" } });
  expect(decide([readyTask(local)], [host("a")])[0].reason).toContain("began under the local launcher");
  expect(decide([readyTask(local)], [host("a")])[0].fix).toMatch(/crew retry \w+ --at Triage$/);
  expect(decide([readyTask(local, { recover_to: "Build" })], [host("a")])[0].action).toBe("start");
  const kept = readyTask(session("Build", "completed", on("a")), { workflow: "gated" });
  expect(decide([kept], [], { role: "alone" })[0].reason).toContain("began under the temporal launcher");
});
