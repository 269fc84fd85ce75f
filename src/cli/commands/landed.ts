import { isEvent, stateEvent } from "../../api/events.js";
import { hasFact } from "../../api/facts.js";
import { isCurrent } from "../../api/steering.js";
import { findProject, findTask } from "../../app/queries.js";
import { repositoryOf } from "../../landing/environment.js";
import { CrewError } from "../../system/errors.js";
import { createLogger } from "../../system/logger.js";
import { clip, shortId } from "../../system/text.js";
import { deliveryOf } from "../../task/delivery.js";
import type { CommandContext } from "../context.js";
import { printJson, say } from "../output/output.js";
import { idOf } from "../output/task.js";
import { noteIfIdle } from "./add.js";

/** For a change that reached the target in a form that Crew cannot recognise. The step checks the commit again. */
export async function landed(
  context: CommandContext,
  given: string,
  named: string,
  options: { json?: boolean },
): Promise<void> {
  const commit = named.toLowerCase();
  const said = stateEvent("saidLanded", commit);
  if (!isEvent(said, "saidLanded")) {
    throw new CrewError(`"${clip(named, 80)}" is not a commit's id. Give 7 or more of its digits, from \`git log\`.`);
  }
  const api = await context.api();
  const { task, sessions } = await findTask(api, given);
  const history = sessions.filter((session) => isCurrent(task, session));
  const delivery = deliveryOf(task, history);
  const step = history.findLast((session) => hasFact(session, "delivery"))?.step;
  if (!step || delivery.base === null || task.state === "done") {
    throw new CrewError(
      `Task ${shortId(task.id)} has no pushed branch that waits to be merged. See: crew why ${shortId(task.id)}`,
    );
  }
  if (context.remoteUrl === undefined) {
    const crew = { home: context.home, settings: context.settings, log: createLogger({}) };
    const found = await repositoryOf(crew, await findProject(api, task.project)).delivery.confirm(delivery, commit);
    if (found.kind === "unreachable") throw new CrewError(found.reason);
    if (found.kind === "absent")
      throw new CrewError(`${commit} is not on the remote's target branch. Push it there first.`);
  }
  await api.call("logevent", { task_id: task.id, ...said });
  const reply = await api.call("recovertask", { task_id: task.id, target_phase: step });
  if (options.json) return printJson(reply);
  say(["Task ", idOf(task.id), ` goes on from ${shortId(commit)}.`]);
  noteIfIdle(context);
}
