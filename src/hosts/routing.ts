import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { DispatchState, ReadyTask } from "../api/dispatch-state.js";
import { DEFAULT_QUEUE, type JoinedHost } from "../api/host.js";
import type { Project } from "../api/project.js";
import { joinedHostOf } from "../api/session.js";
import { isCurrent } from "../api/steering.js";
import type { Routed, Waiting } from "../dispatch/decision.js";
import type { Placement } from "../dispatch/facts.js";
import type { HostRules } from "../dispatch/launcher.js";
import type { Home } from "../settings/home.js";
import { readIfThere, writeFileAtomic } from "../system/files.js";
import { listSome, plural, shortId } from "../system/text.js";
import type { Workflow } from "../workflow/definition.js";
import { isGated } from "../workflow/kinds.js";
import { fetchWork, revokeLanding } from "./remote-refs.js";
import { sharedWorkOf, transferredBy, turnOf } from "./transferred-work.js";

/** Every launcher has these, the local one too, since a task may have begun on a host before the launcher was changed. */
export const hostRules: HostRules = {
  placement: ({ settings, home }, state) =>
    settings.launcher.kind === "local" ? placementFor("alone", state) : placementFor("router", state, readOutage(home)),
  revokeLanding,
  fetchWork,
};

/**
 * `role` says whether this machine runs its own tasks, hands them to joined hosts, or is one of those hosts.
 * `outage` is why Temporal accepted no run when it was last asked.
 */
export function placementFor(role: "alone" | "router" | "joined", state: DispatchState, outage?: string): Placement {
  if (role === "alone") return { place: (task, _project, workflow) => launcherHold(task, workflow, false) };
  const load = new Map<string, number>();
  for (const host of state.active_sessions.flatMap((session) => joinedHostOf(session) ?? [])) {
    load.set(host, (load.get(host) ?? 0) + 1);
  }
  const withTurn = new Set(state.ready_tasks.filter(turnOf).map(({ id }) => id));
  return {
    place(task, project, workflow) {
      const gated = workflow !== undefined && isGated(workflow);
      const routed = role === "router" ? route(task, project, gated, { hosts: state.hosts, load }) : undefined;
      if (routed?.action === "wait") return routed;
      const held = launcherHold(task, workflow, true);
      return held ?? (routed && outage ? { ...routed, reason: `${routed.reason} ${outage}` } : routed);
    },
    skips: (project) => !project.repo_url,
    problemWith: innerFolderProblem,
    hasTurn: (taskId) => withTurn.has(taskId),
  };
}

/** Hosts would run such a project's commands at the top of their clones, while a person runs them in a folder below. */
function innerFolderProblem({ id, repo_path, repo_dir }: Project): string | undefined {
  const holds = (name: string) => existsSync(join(repo_path, name));
  if (repo_dir !== null || !holds(".") || holds(".git") || holds("HEAD")) return undefined;
  const fix = `Name that folder from the repository's top: crew project set ${id} repo_dir FOLDER`;
  return `${repo_path} is not the top of its repository. ${fix}`;
}

interface Fleet {
  hosts: readonly JoinedHost[];
  /** How many sessions each host runs, by its name. */
  load: ReadonlyMap<string, number>;
}

/** The queue that only one host listens to. No project's queue has a colon. */
export function ownQueue(host: string): string {
  return `host:${host}`;
}

/** Holds a task whose work is out of reach, since it began under the other launcher. `crew retry --at` frees it. */
function launcherHold(task: ReadyTask, workflow: Workflow | undefined, onHosts: boolean): Waiting | undefined {
  const session = task.latest_session;
  if (!session?.worker || !isCurrent(task, session) || task.recover_to !== null) return undefined;
  const host = joinedHostOf(session);
  const gated = workflow !== undefined && isGated(workflow);
  const stranded = onHosts
    ? host === undefined
    : sharedWorkOf([session]) !== null || onlyHostOf(task, gated) !== undefined;
  if (!stranded) return undefined;
  const [was, now] = onHosts ? ["local", "temporal"] : ["temporal", "local"];
  const reason = `It began under the ${was} launcher, and its work is out of the ${now} one's reach.`;
  // From any later step it would go on with an empty branch, and could end as done with nothing landed.
  const again = `crew retry ${shortId(task.id)} --at ${workflow?.steps[0]?.name ?? "STEP"}`;
  const fix = `Set launcher.kind to ${was} until it is done, or start it over: ${again}`;
  return { action: "wait", code: "no_host", reason, fix };
}

/** Which queue a task's next run goes to, or why it goes to none. */
function route(task: ReadyTask, project: Project, gated: boolean, { hosts, load }: Fleet): Routed | Waiting {
  if (project.repo_url === null) {
    const reason = `Runs go to other hosts, and the project ${project.id} has no repo_url for them to clone.`;
    return { action: "wait", code: "project_broken", reason, fix: `crew project set ${project.id} repo_url URL` };
  }
  if (project.push === false) {
    const reason = `Hosts land by pushing, and the project ${project.id} is set not to push.`;
    return { action: "wait", code: "project_broken", reason, fix: `crew project set ${project.id} push true` };
  }
  const queue = project.queue ?? DEFAULT_QUEUE;
  const onlyHost = onlyHostOf(task, gated);
  const able = hosts.filter((host) => host.online && (onlyHost ? host.name === onlyHost : host.queue === queue));
  if (onlyHost && able.length === 0) {
    const reason = `It is gated, so its work is only on the host ${onlyHost}, which is offline.`;
    const fix = `Start \`crew worker\` on ${onlyHost}, or cancel the task and file it again.`;
    return { action: "wait", code: "no_host", reason, fix };
  }

  const after = task.latest_session?.id ?? null;
  const declineOf = (host: JoinedHost) => host.declined.find((one) => one.task_id === task.id && one.after === after);
  const free = ({ name, slots }: JoinedHost) => slots - (load.get(name) ?? 0);
  const [best] = able.filter((host) => !declineOf(host)).sort((a, b) => free(b) - free(a));
  const declines = able.flatMap((host) => [declineOf(host) ?? []].flat().map((one) => ({ ...one, host: host.name })));
  const [soonest] = declines.sort((a, b) => a.until.localeCompare(b.until));
  if (soonest && !best) {
    const names = listSome(declines.flatMap(({ host, reason }) => (reason === soonest.reason ? host : [])));
    const { reason, fix, until } = soonest;
    return { action: "wait", code: "no_host", reason: `On ${names}: ${reason}`, fix, until: new Date(until) };
  }
  if (best && (onlyHost || soonest)) {
    // On the shared queue, a host that cannot run it would be the first to be free, and would take it again.
    return { action: "start", route: { queue: ownQueue(best.name), expires: !onlyHost }, reason: `on ${best.name}.` };
  }
  const outlook = !best
    ? `, which no host serves. Join one: crew worker --queue ${queue}`
    : free(best) > 0
      ? "."
      : `, where ${plural(able.length, "host")} ${able.length === 1 ? "has" : "have"} no free slot.`;
  return { action: "start", route: { queue, expires: false }, reason: `on the queue ${queue}${outlook}` };
}

/** The only host that may go on with the task, if its work must stay off the remote. */
function onlyHostOf(task: ReadyTask, gated: boolean): string | undefined {
  const session = task.latest_session;
  const kept = session && isCurrent(task, session) && (gated || transferredBy([session])?.work === "kept");
  return kept ? joinedHostOf(session) : undefined;
}

// The outage is kept in a file, since `crew why` runs in another process than the dispatcher and never calls Temporal.
const fileOf = (home: Home) => home.path("run", "temporal-outage");

export function readOutage(home: Home): string | undefined {
  return readIfThere(fileOf(home)) ?? undefined;
}

export function noteOutage(home: Home, problem: string | undefined): void {
  if (problem === undefined) rmSync(fileOf(home), { force: true });
  else if (problem !== readOutage(home)) writeFileAtomic(fileOf(home), problem);
}
