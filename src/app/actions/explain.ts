import type { Explanation } from "../../api/actions/machine.js";
import type { CrewApi, Output, ParsedInput } from "../../api/actions.js";
import type { ReadyTask } from "../../api/dispatch-state.js";
import { describeCrash } from "../../dispatch/crash-log.js";
import type { Decision } from "../../dispatch/decision.js";
import { livenessOf } from "../../dispatch/recovery.js";
import { survey } from "../../dispatch/tick.js";
import { hostRules } from "../../hosts/routing.js";
import type { Home } from "../../settings/home.js";
import type { Crew } from "../../task/crew.js";
import { explainInactive, tasksNeedingPerson } from "../queries.js";
import { readOnlyContext } from "../setup.js";

export async function explainTasks(
  home: Home,
  api: CrewApi,
  { id, task_id = id, project, only }: ParsedInput<"explaintasks">,
): Promise<Output<"explaintasks">> {
  if (only) {
    const wanted = new Set(only);
    const { explanations, warnings } = await explainOpen(home, api);
    return { explanations: explanations.filter((one) => wanted.has(one.task_id)), warnings };
  }
  if (task_id === undefined) {
    const held = await tasksNeedingPerson(api, project);
    const { explanations, warnings } = await explainOpen(home, api);
    const open = explanations.filter((one) => project === undefined || one.project === project);
    return { explanations: [...open, ...held.map(explainInactive)], warnings };
  }
  // The task may change state between the two reads, and is then read again.
  for (let attempt = 1; ; attempt++) {
    const { task } = await api.call("gettask", { id: task_id });
    if (task.state === "parked" || task.state === "done")
      return { explanations: [explainInactive(task)], warnings: [] };
    // The whole plan, since whether a task gets a slot depends on all that come before it.
    const { explanations, warnings } = await explainOpen(home, api);
    const own = explanations.filter((one) => one.task_id === task_id);
    if (own.length > 0 || attempt === 3) return { explanations: own, warnings };
  }
}

async function explainOpen(home: Home, api: CrewApi): Promise<Output<"explaintasks">> {
  const crew = readOnlyContext(home, api);
  const { state, decisions, warnings } = await survey(crew, hostRules);
  const tasks = new Map(state.ready_tasks.map((task) => [task.id, task]));
  return { explanations: decisions.map((decision) => explain(crew, decision, tasks.get(decision.task_id))), warnings };
}

function explain(crew: Crew, decision: Decision, task: ReadyTask | undefined): Explanation {
  const { task_id, title, project, step, action, reason } = decision;
  const about = { task_id, title, project, step, action, status: task?.status ?? "queued" };
  if (decision.action !== "wait") return { ...about, code: null, reason, fix: null, until: null };
  const session = task?.latest_session;
  if (session?.status === "running" && livenessOf(session, Infinity) === "gone") {
    const lost = `The worker that ran ${session.step} is gone.${describeCrash(crew, session)} The next tick records that as a failure.`;
    return { ...about, code: "worker_gone", reason: lost, fix: null, until: null };
  }
  const { code, fix = null, until } = decision;
  return { ...about, code, reason, fix, until: until?.toISOString() ?? null };
}
