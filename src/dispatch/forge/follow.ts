import type { DispatchState } from "../../api/dispatch-state.js";
import type { Project } from "../../api/project.js";
import { isPaused } from "../../api/steering.js";
import type { Task } from "../../api/task.js";
import { forgetUnused } from "../../forge/file-cache.js";
import { type Forge, ForgeError } from "../../forge/forge.js";
import { openForge } from "../../forge/open.js";
import { messageOf } from "../../system/errors.js";
import { tryLock } from "../../system/lock.js";
import { issueKey, issueOf } from "../../task/delivery.js";
import type { Crew } from "../../worker/crew.js";
import { repositoryOf } from "../repositories.js";
import { awaitsDelivery, lookAtDeliveries } from "./deliveries.js";
import { fileIssues, taskIdFor } from "./filing.js";
import { reconcileIssues } from "./reporting.js";

const GIT_TIMEOUT_MS = 30_000;
/** Writes are a second apart, and hold up the tick. The rest follow in the next one. */
const COMMENTS_PER_TICK = 10;

export interface Followed {
  warnings: string[];
  /** That took time, and may have filed or cancelled tasks. */
  asked: boolean;
}

/** A scheduled tick's look at pushed branches, pull requests and issues. What it cannot learn is a warning. */
export async function followRemotes(crew: Crew, state: DispatchState, only?: string): Promise<Followed> {
  const followed: Followed = { warnings: [], asked: false };
  for (const project of state.projects) {
    const waiting = state.ready_tasks.filter((task) => task.project === project.id && awaitsDelivery(task));
    const label = only === undefined ? project.issue_label : null;
    if (isPaused(project) || (waiting.length === 0 && label === null)) continue;
    // Two ticks at once would both find that a comment is still to be written.
    const lock = tryLock(crew.home.path("run", "forge-locks", project.id));
    if (!lock) continue;
    followed.asked = true;
    const problems: string[] = [];
    try {
      const repository = repositoryOf(crew, project, GIT_TIMEOUT_MS);
      let opened: Forge | undefined;
      const forge = async () => {
        opened ??= await openForge({ ...crew, project }, (await repository.delivery.upstream())?.url);
        return opened;
      };
      problems.push(
        ...(await lookAtDeliveries(crew, { project, repository, settings: crew.settings, forge }, waiting)),
      );
      if (label !== null && problems.length === 0) {
        await followIssues(crew, project, await forge(), label, problems);
      }
    } catch (error) {
      problems.push(messageOf(error));
    } finally {
      lock.release();
    }
    followed.warnings.push(...problems.map((problem) => `Could not follow ${project.id}: ${problem}`));
  }
  forgetUnused(crew.home);
  return followed;
}

async function followIssues(
  crew: Crew,
  project: Project,
  forge: Forge,
  label: string,
  problems: string[],
): Promise<void> {
  const listed = await forge.labelledIssues(label);
  const importedAs = new Map(listed.map((issue) => [taskIdFor(project, issue), issueKey(issue)]));
  const tasks = new Map<string, Task>();
  let cursor: string | undefined;
  do {
    const page = await crew.api.call("listtasks", { project: project.id, limit: 500, cursor });
    for (const found of page.tasks) {
      const task = { ...found, dedupe_key: found.dedupe_key ?? importedAs.get(found.id) ?? null };
      if (task.dedupe_key && issueOf(task)) tasks.set(task.dedupe_key, task);
    }
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  let left = COMMENTS_PER_TICK;
  const apart = <T>(work: Promise<T>) =>
    work.catch((error: unknown): "later" => {
      if (!(error instanceof ForgeError) || error.status === undefined) throw error;
      if (!problems.includes(error.message)) problems.push(error.message);
      return "later";
    });
  const tracker = { crew, project, forge, label, listed, tasks, apart, maySpeak: () => left-- > 0 };
  await fileIssues(tracker);
  await reconcileIssues(tracker);
}
