import { randomUUID } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import type { Output } from "../api/actions.js";
import type { Project } from "../api/project.js";
import { joinedHostOf } from "../api/session.js";
import { isCurrent } from "../api/steering.js";
import type { Task } from "../api/task.js";
import type { CommandContext } from "../cli/context.js";
import { interruption } from "../cli/input.js";
import { note, paint, warn } from "../cli/output/output.js";
import { openEnvironment } from "../landing/environment.js";
import type { TaskEnvironment } from "../step-kit/context.js";
import { describeDirt, firstWriter, reviveBranch } from "../step-kit/worktree.js";
import { CrewError } from "../system/errors.js";
import { acquireLock, type Lock, tryLock } from "../system/lock.js";
import { Masker } from "../system/masking.js";
import { shortId } from "../system/text.js";
import { acquireResources, secretsOf } from "../task/resources.js";
import { workflowOf } from "../workflow/definition.js";
import type { Prepared, Repository } from "../worktree/contract.js";
import { findProject, findTask } from "./queries.js";

interface LockedTask {
  project: Project;
  taskId: string;
  /** The task's lock, which is released when the work has ended. */
  lock: Lock;
  signal: AbortSignal;
}

/** Works on a task's things as its worker would, with the project's commands shown on stderr. */
export async function withLockedTask<T>(
  { home, settings }: CommandContext,
  { project, taskId, lock, signal }: LockedTask,
  work: (site: Pick<TaskEnvironment, "repository" | "run">) => Promise<T>,
): Promise<T> {
  const masker = new Masker();
  masker.add(...secretsOf(home, settings, project));
  const write = ({ type, text }: { type: string; text: string }) => {
    const safe = masker.mask(text);
    if (type === "command") note(paint("cyan", `$ ${safe}`));
    if (type === "output") note(paint("dim", `  ${safe}`));
  };
  try {
    const resources = await acquireResources(home, taskId, masker);
    try {
      const caution = (message: string) => warn(masker.mask(message));
      return await work(
        openEnvironment({ project, settings, resources, transcript: { write }, warn: caution, signal }),
      );
    } finally {
      await resources.release();
    }
  } finally {
    lock.release();
  }
}

/** A task whose worktree and lock are this home's. No lock here would keep another machine's worker out. */
export async function findLocalTask(
  context: CommandContext,
  given: string,
): Promise<Output<"gettask"> & { project: Project }> {
  const api = await context.api();
  const record = await findTask(api, given);
  const { task, sessions } = record;
  const project = await findProject(api, task.project);
  const joined = joinedHostOf(sessions.at(-1));
  if (joined || context.settings.launcher.kind !== "local") {
    const instead = `See its work with \`crew diff ${shortId(task.id)}\`, and steer it with \`crew retry -m\`.`;
    throw new CrewError(
      `Task ${shortId(task.id)} runs on joined hosts, and has no worktree to work by hand. ${instead}`,
    );
  }
  const ranElsewhere = sessions.length > 0 && !existsSync(context.home.evidence(task.id));
  if (context.remoteUrl !== undefined && (ranElsewhere || !existsSync(project.repo_path))) {
    const host = sessions.at(-1)?.worker?.host ?? "the machine that runs it";
    throw new CrewError(
      `The worktree of ${shortId(task.id)} is not here. Run this command on ${host}, in the daemon's home.`,
    );
  }
  return { ...record, project };
}

/** Prepares the worktree as a step would, so from the task's rescue if its work was cleaned up. */
export async function prepareByHand(
  context: CommandContext,
  repository: Repository,
  { task, sessions, project }: Awaited<ReturnType<typeof findLocalTask>>,
) {
  const history = sessions.filter((session) => isCurrent(task, session));
  const revived = await reviveBranch(repository, firstWriter(history, workflowOf(await context.catalog(), task)));
  if (revived) note(paint("dim", revived));
  return readyWorktree(await repository.prepare(task.id), project);
}

function readyWorktree(prepared: Prepared, project: Project) {
  if (prepared.kind === "ready") return prepared.worktree;
  if (prepared.kind !== "dirty") throw new CrewError(`Cannot prepare the worktree: ${prepared.reason}`);
  const fix = `Commit them, or: crew project set ${project.id} allow_dirty true`;
  throw new CrewError(`Cannot prepare the worktree: ${describeDirt(prepared)} ${fix}`);
}

/** Runs the set-up and the checks in a throwaway checkout of `commit`. Returns what failed, or null. */
export async function tryCommands(context: CommandContext, project: Project, commit: string): Promise<string | null> {
  // It works as a task would, under an id that no task has.
  const taskId = randomUUID();
  const lockFile = context.home.taskLock(taskId);
  const tenancy = { project, taskId, lock: await acquireLock(lockFile), signal: interruption() };
  try {
    const result = await withLockedTask(context, tenancy, ({ repository, run }) =>
      repository.withCheckout(taskId, commit, async (cwd) => {
        for (const check of project.checks) {
          const { ok, summary } = await run(check, cwd, { CREW_BASE_COMMIT: commit });
          if (!ok) return `${summary}.`;
        }
        return null;
      }),
    );
    return result.kind === "done" ? result.value : result.reason;
  } finally {
    rmSync(lockFile, { force: true });
  }
}

export function lockUnlessBusy({ home }: CommandContext, task: Task): Lock {
  const lock = task.status === "running" ? null : tryLock(home.taskLock(task.id));
  if (lock) return lock;
  const id = shortId(task.id);
  throw new CrewError(`A worker has task ${id}. Wait for it, or stop it: crew takeover ${id}`);
}
