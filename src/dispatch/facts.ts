import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import type { DispatchState, ReadyTask } from "../api/dispatch-state.js";
import type { Project } from "../api/project.js";
import { isPaused } from "../api/steering.js";
import { readOutage } from "../hosts/routing.js";
import { turnOf } from "../hosts/transferred-work.js";
import { repositoryOf } from "../landing/environment.js";
import type { Settings } from "../settings/schema.js";
import { messageOf } from "../system/errors.js";
import { diskSpace } from "../system/files.js";
import { type Crew, unavailableProviders } from "../task/crew.js";
import type { Catalog } from "../workflow/definition.js";
import { holdsSlot, keepsTurn, type Wait, waitOf } from "../workflow/waits.js";
import type { DirtyCheckout, Repository } from "../worktree/contract.js";

/** One repository that hangs must not hold up a tick for long. */
const GIT_TIMEOUT_MS = 30_000;

export type ProjectFacts =
  | { kind: "sound"; dirty: DirtyCheckout | null; disk: { path: string; freeMb: number } }
  | { kind: "broken"; problem: string };

/** All that `plan` needs to know of this host. */
export interface Facts {
  host: string;
  /** Whether this machine runs its own tasks, hands them to joined hosts, or is one of those. */
  role: "alone" | "router" | "joined";
  /** Why Temporal took no run when it was last asked. */
  outage?: string;
  settings: Settings;
  catalog: Catalog;
  /** Why a provider cannot run here, by its id. */
  unavailable: ReadonlyMap<string, string>;
  /** Only for projects with a task that might start. */
  projects: ReadonlyMap<string, ProjectFacts>;
  /** The tasks that paused for something that has not happened yet. */
  stillWaiting: ReadonlySet<string>;
}

export async function gatherFacts(crew: Crew, state: DispatchState): Promise<Facts> {
  const idle = state.ready_tasks.filter((task) => !task.blocked && task.latest_session?.status !== "running");
  const turnKeepers = new Set(state.ready_tasks.filter(keepsTurn).map(({ id }) => id));
  const routes = crew.settings.launcher.kind !== "local";
  const turnsOnHosts = routes ? new Set(state.ready_tasks.filter(turnOf).map(({ id }) => id)) : undefined;
  const projects = new Map<string, ProjectFacts>();
  const stillWaiting = new Set<string>();

  async function examine(project: Project, tasks: ReadyTask[]): Promise<ProjectFacts> {
    if (routes && isInnerFolder(project)) {
      const fix = `Name that folder from the repository's top: crew project set ${project.id} repo_dir FOLDER`;
      return { kind: "broken", problem: `${project.repo_path} is not the top of its repository. ${fix}` };
    }
    const repository = repositoryOf(crew, project, GIT_TIMEOUT_MS);
    const waits = tasks.flatMap(({ id, latest_session }) => {
      const wait = waitOf(latest_session);
      return wait ? [{ id, wait }] : [];
    });
    const target = await repository.target({ fetch: waits.some(({ wait }) => wait.kind === "red_target") });
    // The answer costs a look at every file of the checkout, and changes nothing for a project that is full.
    const busy = state.active_sessions.filter((session) => session.project === project.id && holdsSlot(session));
    const matters = busy.length < project.simultaneity || waits.some(({ wait }) => wait.kind === "clean_checkout");
    const dirty = matters ? await repository.dirtyCheckout() : null;
    for (const { id, wait } of waits) {
      if (await lasts(wait, { repository, dirty, tip: target.commit, turnKeepers, turnsOnHosts })) stillWaiting.add(id);
    }
    const [forWorktrees, forHome] = [diskSpace(await repository.worktreeRoot()), diskSpace(crew.home.root)];
    return { kind: "sound", dirty, disk: forHome.freeMb < forWorktrees.freeMb ? forHome : forWorktrees };
  }

  await Promise.all(
    state.projects.map(async (project) => {
      const tasks = idle.filter((task) => task.project === project.id);
      if (tasks.length === 0 || isPaused(project) || crew.inPlace || (routes && !project.repo_url)) return;
      const broken = (error: unknown): ProjectFacts => ({ kind: "broken", problem: messageOf(error) });
      projects.set(project.id, await examine(project, tasks).catch(broken));
    }),
  );
  const { settings, catalog } = crew;
  const found = {
    host: hostname(),
    settings,
    catalog,
    unavailable: unavailableProviders(crew),
    projects,
    stillWaiting,
  };
  return routes ? { ...found, role: "router", outage: readOutage(crew.home) } : { ...found, role: "alone" };
}

/** Whether hosts would run the project's commands at the top of their clones, where a person runs them further down. */
function isInnerFolder({ repo_path, repo_dir }: Project): boolean {
  const holds = (name: string) => existsSync(join(repo_path, name));
  return repo_dir === null && holds(".") && !holds(".git") && !holds("HEAD");
}

interface Seen {
  repository: Repository;
  dirty: DirtyCheckout | null;
  tip: string;
  turnKeepers: ReadonlySet<string>;
  /** Set where turns are known from the board, and not from this machine's worktrees. */
  turnsOnHosts?: ReadonlySet<string>;
}

async function lasts(wait: Wait, { repository, dirty, tip, turnKeepers, turnsOnHosts }: Seen): Promise<boolean> {
  switch (wait.kind) {
    case "clean_checkout":
      return dirty !== null;
    case "obstruction":
      return (await repository.obstructions(wait.paths)).length > 0;
    case "red_target":
      return tip === wait.commit;
    case "delivery":
      // Only a scheduled tick asks the remote, and `withSightings` has taken away each wait that it saw end.
      return true;
    case "turn":
      if (!turnKeepers.has(wait.task_id)) return false;
      if (turnsOnHosts) return turnsOnHosts.has(wait.task_id);
      return (await repository.list()).some(({ taskId, turn }) => taskId === wait.task_id && turn.length > 0);
  }
}
