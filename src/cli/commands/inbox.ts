import type { Task } from "../../api/task.js";
import { readActivity } from "../../app/queries/activity.js";
import { explainInactive } from "../../app/queries/inactive.js";
import { heldTasks } from "../../app/queries/tasks.js";
import { describePause } from "../../workflow/admission.js";
import type { CommandContext } from "../context.js";
import { findProject } from "../lookup.js";
import { type Line, paint, printJson, say } from "../output/output.js";
import { requestWithCommands } from "../output/request.js";
import { headline } from "../output/standing.js";
import { indent } from "../output/table.js";

export async function inbox(context: CommandContext, options: { project?: string; json?: boolean }): Promise<void> {
  const api = await context.api();
  const project = options.project === undefined ? undefined : (await findProject(api, options.project)).id;
  const [tasks, { provider_pauses }] = await Promise.all([heldTasks(api, project), readActivity(api)]);
  // Any other pause ends by itself.
  const logins = provider_pauses.filter(({ cause }) => cause === "login");
  if (options.json) return printJson({ tasks, provider_pauses: logins });

  const items: Line[][] = [
    ...logins.map((pause) => [
      paint("bold", describePause(pause)),
      ["  Log in again, then: ", paint("cyan", `crew resume --provider ${pause.provider}`)],
    ]),
    ...tasks.map((task) => [headline(task), ...indent(whatItNeeds(task))]),
  ];
  if (items.length === 0) say("Nothing waits for you.");
  for (const [index, lines] of items.entries()) say(...(index > 0 ? [""] : []), ...lines);
}

function whatItNeeds(task: Task): Line[] {
  if (task.pending) return requestWithCommands(task.id, task.pending);
  const { reason, fix } = explainInactive(task);
  return [reason, paint("cyan", fix ?? "")];
}
