import type { Task } from "../../../api/task.js";
import { CrewError } from "../../../system/errors.js";
import { type Lock, tryLock } from "../../../system/lock.js";
import { shortId } from "../../../system/text.js";
import type { CommandContext } from "../../context.js";
import { interruption } from "../../input.js";
import { EXIT, note, paint, print, printJson } from "../../output/output.js";
import { requestWithCommands } from "../../output/request.js";
import { indent } from "../../output/table.js";
import { describeEntry } from "../../output/transcript.js";
import { findLocalTask, prepareByHand, withLockedTask } from "./locked-task.js";

interface Options {
  json?: boolean;
}

export async function prepare(context: CommandContext, given: string, options: Options): Promise<void> {
  const found = await findLocalTask(context, given);
  const { task, project } = found;
  const tenancy = { project, taskId: task.id, lock: lockUnlessBusy(context, task), signal: interruption() };
  const { path, cwd, branch } = await withLockedTask(context, tenancy, ({ repository }) =>
    prepareByHand(context, repository, found),
  );
  if (options.json) printJson({ task_id: task.id, path, cwd, branch });
  else print(cwd);
}

export async function cleanup(context: CommandContext, given: string, options: Options): Promise<number> {
  const { task, project } = await findLocalTask(context, given);
  const id = shortId(task.id);
  const tenancy = { project, taskId: task.id, lock: lockUnlessBusy(context, task), signal: interruption() };
  const result = await withLockedTask(context, tenancy, ({ repository }) => repository.cleanup(task.id));
  if (options.json) printJson(result);
  else if (result.kind === "kept") throw new CrewError(`The worktree of ${id} was kept: ${result.reason}`);
  else if (result.kind === "absent") print(`Task ${id} has no worktree.`);
  else {
    print(`Removed the worktree of ${id}.${result.rescue ? ` What had not landed is in ${result.rescue}.` : ""}`);
    if (result.rescue) note(paint("dim", `See how to get it back: crew worktree rescued ${id}`));
  }
  return result.kind === "kept" ? EXIT.failure : EXIT.success;
}

export async function integrate(context: CommandContext, given: string, options: Options): Promise<number> {
  const { task, project } = await findLocalTask(context, given);
  const [{ integrateByHand }, { repositoryOf }, crew] = await Promise.all([
    import("../../../dispatch/by-hand.js"),
    import("../../../landing/environment.js"),
    context.crew(),
  ]);
  // An empty branch integrates as a success, which would close a task that nobody has worked on.
  if (task.status !== "running" && !(await repositoryOf(crew, project).status(task.id))) {
    throw new CrewError(`Task ${shortId(task.id)} has no worktree, so there is nothing to land.`);
  }
  const observe: typeof crew.observe = (entry) => {
    if (entry.type === "command" || entry.type === "output") note(...describeEntry(entry, false));
  };
  const session = await integrateByHand({ ...crew, observe }, task.id, interruption());
  const landed = session.status === "completed" && session.next === null;
  if (options.json) printJson({ landed, session });
  else if (session.request)
    print("The landing waits for you.", ...indent(requestWithCommands(task.id, session.request)));
  else if (landed) print(session.notes ?? "Landed.");
  else throw new CrewError(session.notes ?? `${session.step} ${session.status}.`);
  return landed ? EXIT.success : session.request ? EXIT.needsPerson : EXIT.failure;
}

function lockUnlessBusy({ home }: CommandContext, task: Task): Lock {
  const lock = task.status === "running" ? null : tryLock(home.taskLock(task.id));
  if (lock) return lock;
  const id = shortId(task.id);
  throw new CrewError(`A worker has task ${id}. Wait for it, or stop it: crew takeover ${id}`);
}
