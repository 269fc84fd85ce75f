import type { DispatchState } from "../api/dispatch-state.js";
import { isApiError } from "../api/errors.js";
import { isPaused } from "../api/steering.js";
import type { Task } from "../api/task.js";
import { derivedId } from "../system/digest.js";
import { shortId } from "../system/text.js";
import type { Crew } from "../task/crew.js";
import { describePlaytest, nextPlaytest, PLAYTEST_WORKFLOW, playtestKey } from "../workflow/playtest.js";
import type { TickPlan } from "./decision.js";

export type PlaytestReport =
  | { kind: "none"; reason: string }
  /** `task_id` is null in a dry run. */
  | { kind: "filed"; project: string; title: string; task_id: string | null };

const none = (reason: string): PlaytestReport => ({ kind: "none", reason });

/** Files a playtest if the crew has nothing else to claim, for the armed project that was tested longest ago. */
export async function fileIdlePlaytest(crew: Crew, state: DispatchState, plan: TickPlan, dryRun: boolean) {
  const claimable = plan.decisions.some((d) => d.action === "start" || (d.action === "wait" && d.code === "host_full"));
  if (claimable) return none("There is real work to claim.");
  if (state.ready_tasks.some(({ workflow }) => workflow === PLAYTEST_WORKFLOW)) return none("One is outstanding.");

  const personas = Object.keys(crew.catalog.personas);
  const withJourneys = state.projects.filter(
    (project) => !isPaused(project) && nextPlaytest(state.config, project.id, personas),
  );
  if (withJourneys.length === 0) return none("No project that is running has journeys.");

  // This read comes first, so that a playtest which a racing tick files after it gets the same id as the one derived
  // below.
  const previous = await latestPlaytest(crew);
  if (previous?.state === "todo" || previous?.state === "in_progress") return none("One is outstanding.");
  const lastTested = await Promise.all(
    withJourneys.map(async ({ id }) => ({ id, last: await latestPlaytest(crew, id) })),
  );
  const parked = (last?: Task) => last?.state === "parked" && last.cancelled_at === null;
  const [chosen] = lastTested
    .filter(({ last }) => !parked(last))
    .sort((a, b) => (a.last ? Date.parse(a.last.created_at) : 0) - (b.last ? Date.parse(b.last.created_at) : 0));
  if (!chosen) {
    const ids = lastTested.flatMap(({ last }) => (last ? shortId(last.id) : []));
    return none(`A parked playtest holds back its project: ${ids.join(", ")}.`);
  }
  return file(crew, chosen.id, derivedId(["playtest", previous?.id ?? null]), dryRun);
}

async function file(crew: Crew, project: string, id: string, dryRun: boolean): Promise<PlaytestReport> {
  const { api, catalog, log } = crew;
  const { config } = await api.call("getconfig", {});
  const next = nextPlaytest(config, project, Object.keys(catalog.personas));
  if (!next) return none("The project's journeys have just been removed.");
  const texts = describePlaytest(next.assignment);
  if (dryRun) return { kind: "filed", project, title: texts.title, task_id: null };

  const filing = { ...texts, id, project, workflow: PLAYTEST_WORKFLOW, priority: "low", filed_by: "hazel" } as const;
  try {
    const { created, task } = await api.call("createtask", { ...filing, dedupe_key: `playtest:${project}` });
    // Somebody has changed the workflow of the task with this id, so another id is derived from it.
    if (task.workflow !== PLAYTEST_WORKFLOW) return await file(crew, project, derivedId(["playtest", id]), dryRun);
    if (!created) return none("Another tick has just filed one.");
  } catch (error) {
    if (isApiError(error, "conflict")) return none("One is outstanding.");
    throw error;
  }
  for (const name of ["journey_cursor", "persona_cursor"] as const) {
    await api.call("updateconfig", { key: playtestKey(project, name), value: String(next.cursors[name]) });
  }
  log.info({ task: id }, `Nothing to claim, so filed "${texts.title}".`);
  return { kind: "filed", project, title: texts.title, task_id: id };
}

async function latestPlaytest({ api }: Crew, project?: string): Promise<Task | undefined> {
  const { tasks } = await api.call("listtasks", { workflow: PLAYTEST_WORKFLOW, project, order: "newest", limit: 1 });
  return tasks[0];
}
