import { z } from "zod";
import type { DispatchState, ReadyTask } from "../api/dispatch-state.js";
import { stateEvent } from "../api/events.js";
import { factOf, withFacts } from "../api/facts.js";
import type { Project } from "../api/project.js";
import type { Session } from "../api/session.js";
import { isPaused } from "../api/steering.js";
import type { Task } from "../api/task.js";
import { FileCache, forgetUnused } from "../forge/file-cache.js";
import { type Forge, ForgeError } from "../forge/forge.js";
import { openForge } from "../forge/open.js";
import { repositoryOf } from "../landing/environment.js";
import { describeWait, pullStatus, type Watch } from "../landing/pull-request/status.js";
import type { Home } from "../settings/home.js";
import { digest } from "../system/digest.js";
import { CrewError, messageOf } from "../system/errors.js";
import { tryLock } from "../system/lock.js";
import type { Crew } from "../task/crew.js";
import { type Delivery, withBegunDelivery } from "../task/delivery.js";
import { fileIssues, taskIdFor } from "../tracker/filing.js";
import { issueKey, issueOf } from "../tracker/issue-task.js";
import { reconcileIssues } from "../tracker/reporting.js";
import { waitOf } from "../workflow/waits.js";
import type { HostRules } from "./launcher.js";

type Lookout = Omit<Watch, "forge"> & { forge(): Promise<Forge>; hosts: HostRules | undefined };

const OVER: DeliveryPoll = { over: true, reason: "" };

export function awaitsDelivery({ latest_session }: ReadyTask): boolean {
  return waitOf(latest_session)?.kind === "delivery";
}

/** Looks at each waiting delivery, and notes which have news for their step. Returns what kept it from looking. */
export async function lookAtDeliveries(
  { home, api }: Crew,
  lookout: Lookout,
  tasks: readonly ReadyTask[],
): Promise<string[]> {
  const memory = deliveryPolls(home);
  let outage: string | undefined;
  for (const { latest_session: session } of tasks) {
    const wait = waitOf(session);
    if (!session || wait?.kind !== "delivery" || memory.read(session.id)?.over) continue;
    const delivery = factOf(session, "delivery");
    let sighting = OVER;
    try {
      // One outage is enough: asking again for every task would only hold up the tick.
      if (delivery && outage === undefined) sighting = await look(lookout, api, session, delivery, wait.seen);
    } catch (error) {
      if (!(error instanceof CrewError)) throw error;
      // Any other trouble needs a person. The step meets it too, and parks the task with the fix.
      if (error instanceof ForgeError && error.status === undefined) outage = error.message;
    }
    if (outage !== undefined)
      sighting = { over: false, reason: delivery?.pull ? describeWait(delivery, outage) : outage };
    if (digest(sighting) !== digest(memory.read(session.id))) memory.write(session.id, sighting);
  }
  return outage === undefined ? [] : [outage];
}

async function look(
  lookout: Lookout,
  api: Crew["api"],
  session: Session,
  delivery: Delivery,
  seen: string | null,
): Promise<DeliveryPoll> {
  const { repository } = lookout;
  const project = withBegunDelivery(lookout.project, [session]);
  if (project.delivery === "branch") {
    // A host pushed it from another clone, and the branch may be gone by now.
    const fromHost = await lookout.hosts?.fetchWork(repository, session);
    const found = await repository.delivery.find(delivery);
    if (found.kind === "unreachable") throw new ForgeError(found.reason);
    // This clone may be the only one that saw the branch as it was merged.
    if (fromHost && found.kind === "arrived") {
      await api.call("logevent", { task_id: session.task_id, ...stateEvent("saidLanded", found.commit) });
    }
    return {
      over: found.kind === "arrived" || seen === null,
      reason: describeWait(delivery, "It waits to be merged."),
    };
  }
  if (project.delivery !== "pr") return OVER;
  const forge = await lookout.forge();
  if (!delivery.pull) return forge.findPull(delivery.branch).then(() => OVER);
  const news = await pullStatus({ ...lookout, forge }, delivery, delivery.pull);
  if (seen === null) return OVER;
  if (news.kind === "none") return { over: false, reason: describeWait(delivery, news.status) };
  return { over: digest(news) !== seen, reason: describeWait(delivery, "GitHub has not caught up with its branch.") };
}

const deliveryPollSchema = z.object({ over: z.boolean(), reason: z.string() });

/** What the last scheduled tick saw of a delivery: whether its step has something to do, and if not, why not. */
export type DeliveryPoll = z.output<typeof deliveryPollSchema>;

/** By the id of the paused session, so that none outlives its wait. */
export function deliveryPolls(home: Home): FileCache<DeliveryPoll> {
  return new FileCache(home, "sighting", deliveryPollSchema);
}

/** The state, with each delivery's wait as it was last seen. It reads only the home, so any tick can afford it. */
export function withDeliveryPolls(home: Home, state: DispatchState): DispatchState {
  const ready_tasks = state.ready_tasks.map((task): ReadyTask => {
    const session = task.latest_session;
    const seen = session && waitOf(session)?.kind === "delivery" && deliveryPolls(home).read(session.id);
    if (!seen) return task;
    const latest_session = withFacts(session, seen.over ? { wait_for: undefined } : { wait_reason: seen.reason });
    return { ...task, latest_session };
  });
  return { ...state, ready_tasks };
}

const GIT_TIMEOUT_MS = 30_000;
/** Writes are a second apart, and hold up the tick. The rest follow in the next one. */
const COMMENTS_PER_TICK = 10;

export interface Followed {
  warnings: string[];
  /** That took time, and may have filed or cancelled tasks. */
  asked: boolean;
}

/** A scheduled tick's look at pushed branches, pull requests and issues. What it cannot learn is a warning. */
export async function followRemotes(
  crew: Crew,
  state: DispatchState,
  hosts?: HostRules,
  only?: string,
): Promise<Followed> {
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
        ...(await lookAtDeliveries(crew, { project, repository, settings: crew.settings, forge, hosts }, waiting)),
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
