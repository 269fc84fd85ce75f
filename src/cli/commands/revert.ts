import type { Task } from "../../api/task.js";
import { allTasks } from "../../app/queries/tasks.js";
import { CrewError } from "../../system/errors.js";
import { clip, shortId } from "../../system/text.js";
import { landingsOf } from "../../task/history.js";
import type { CommandContext } from "../context.js";
import { findTask } from "../lookup.js";
import { printJson, say, warn } from "../output/output.js";
import { idOf } from "../output/standing.js";
import { noteIfIdle } from "./add.js";

const WORKFLOW = "revert";

export async function revert(context: CommandContext, given: string, options: { message?: string; json?: boolean }) {
  const api = await context.api();
  const { task: original, sessions } = await findTask(api, given);
  const id = shortId(original.id);
  const commits = landingsOf(sessions).flatMap(({ commit, changed }) => (changed ? shortId(commit) : []));
  if (commits.length === 0) {
    const instead = original.state === "done" || original.cancelled_at ? "" : ` To stop it: crew cancel ${id}`;
    throw new CrewError(`Task ${id} has landed nothing, so there is nothing to revert.${instead}`);
  }
  const reverts = await allTasks(api, { workflow: WORKFLOW });
  const refusal = whyNot(original, reverts);
  if (refusal) throw new CrewError(refusal);

  const { task } = await api.call("createtask", {
    title: `Revert "${clip(original.title, 150)}"`,
    description: [`Undo what task ${id} landed: ${commits.join(", ")}.`, options.message].filter(Boolean).join("\n\n"),
    project: original.project,
    workflow: WORKFLOW,
    priority: "high",
    reverts: original.id,
    dedupe_key: `revert:${original.id}`,
    filed_by: "human",
  });
  if (original.state === "todo" || original.state === "in_progress") {
    warn(`Task ${id} is still open, and may land again. To stop it: crew cancel ${id}`);
  }
  if (options.json) return printJson({ task });
  say(["Filed ", idOf(task.id), `, which undoes ${commits.join(", ")} and lands like any other task.`]);
  noteIfIdle(context);
}

/** A revert may itself have been reverted, and only the last in that chain can be reverted now. */
function whyNot(original: Task, reverts: readonly Task[]): string | undefined {
  const revertOf = ({ id }: Task) => reverts.find((task) => task.reverts === id && task.cancelled_at === null);
  let [last, undone] = [original, false];
  for (let next = revertOf(last); next; next = revertOf(last)) [last, undone] = [next, !undone];
  if (last === original) return undefined;
  const [id, other] = [shortId(original.id), shortId(last.id)];
  if (last.state !== "done") {
    return `Task ${id} is already being ${undone ? "reverted" : "brought back"}, by ${other}. See where that stands: crew why ${other}`;
  }
  return undone
    ? `Task ${id} was already reverted, by ${other}. To bring its work back: crew revert ${other}`
    : `Task ${id} was reverted, and then brought back by ${other}. To undo it again: crew revert ${other}`;
}
