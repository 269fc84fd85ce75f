import type { PlaytestRun } from "../../api/actions/web.js";
import type { CrewApi, Output, ParsedInput } from "../../api/actions.js";
import type { Task } from "../../api/task.js";
import type { Home } from "../../settings/home.js";
import { readVerdict } from "../../step-kit/report.js";
import { loadCatalog } from "../../workflow/load.js";
import { nextPlaytest, PLAYTEST_WORKFLOW, parseJourneys, personaOf, playtestKey } from "../../workflow/playtest.js";

export async function getPlaytests(
  home: Home,
  api: CrewApi,
  { project }: ParsedInput<"getplaytests">,
): Promise<Output<"getplaytests">> {
  const { config } = await api.call("getconfig", {});
  const journeys = [...new Set(parseJourneys(config[playtestKey(project, "journeys")] ?? "").map(({ name }) => name))];
  const personas = Object.keys(loadCatalog(home).personas).sort();
  // Each pair of a journey and a persona is played in turn, so two rounds of tasks include the latest of each pair.
  const limit = Math.min(1000, 2 * journeys.length * personas.length + 1);
  const { tasks } = await api.call("listtasks", { project, workflow: PLAYTEST_WORKFLOW, order: "newest", limit });

  const runs: PlaytestRun[] = [];
  for (const task of tasks) {
    const journey = journeys.find((name) => task.description.startsWith(`Journey: ${name}\n`));
    const persona = personas.find((name) => name === personaOf(task));
    if (!journey || !persona || runs.some((run) => run.journey === journey && run.persona === persona)) continue;
    const verdict = await verdictOf(api, task);
    runs.push({ journey, persona, task_id: task.id, status: task.status, verdict, at: task.updated_at });
  }
  const next = nextPlaytest(config, project, personas)?.assignment;
  return { journeys, personas, runs, next: next ? { journey: next.journey.name, persona: next.persona } : null };
}

async function verdictOf(api: CrewApi, { id, state }: Task): Promise<PlaytestRun["verdict"]> {
  if (state !== "done") return null;
  const { sessions } = await api.call("gettask", { id });
  // Crew adds its own remarks below a report, so the verdict need not be the last line of the notes.
  const lines = sessions.at(-1)?.notes?.match(/^VERDICT: .*/gm);
  const reading = readVerdict(lines?.at(-1) ?? "");
  return "verdict" in reading ? reading.verdict : null;
}
