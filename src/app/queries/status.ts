import type { CrewApi, Output } from "../../api/actions.js";
import { readPolicy } from "../../api/config.js";
import { joinedHostOf } from "../../api/session.js";
import { isPaused } from "../../api/steering.js";
import type { Task } from "../../api/task.js";
import type { Home } from "../../settings/home.js";
import { describePause } from "../../workflow/admission.js";
import { getHost } from "./host.js";
import { heldTasks } from "./tasks.js";

const COUNTED = ["running", "queued", "blocked", "waiting", "needs_input", "parked"] as const;

export async function getStatus(home: Home, api: CrewApi): Promise<Output<"getstatus">> {
  const [state, held, host] = await Promise.all([api.call("getdispatchstate", {}), heldTasks(api), getHost(home, api)]);
  const projects = state.projects.map((project) => {
    const own = [...state.ready_tasks, ...held].filter((task) => task.project === project.id);
    const count = (wanted: Task["status"]) => own.filter((task) => task.status === wanted).length;
    return { id: project.id, paused: isPaused(project), tasks: Object.fromEntries(COUNTED.map((s) => [s, count(s)])) };
  });
  const running = state.ready_tasks.flatMap(({ id: task_id, title, latest_session: session }) => {
    if (session?.status !== "running") return [];
    const { step, provider, started_at } = session;
    return { task_id, title, step, provider, started_at, host: joinedHostOf(session) ?? null };
  });
  const provider_pauses = state.provider_pauses.map((pause) => ({ ...pause, reason: describePause(pause) }));
  const policy = readPolicy(state.config);
  const ifSet = (dollars: number) => (dollars < Infinity ? dollars : null);
  const budgets = { dailyBudgetUsd: ifSet(policy.dailyBudgetUsd), taskBudgetUsd: ifSet(policy.taskBudgetUsd) };
  return { ...host, projects, running, hosts: state.hosts, provider_pauses, spend_today: state.spend_today, budgets };
}
