import { CrewError } from "../../system/errors.js";
import { shortId } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { findTask } from "../lookup.js";
import { printJson, say } from "../output/output.js";
import { idOf } from "../output/standing.js";

interface Options {
  message?: string;
  json?: boolean;
}

export async function park(context: CommandContext, given: string, { message, json }: Options): Promise<void> {
  const api = await context.api();
  const { task } = await findTask(api, given);
  const id = shortId(task.id);
  if (task.state === "done") throw new CrewError(`Task ${id} is done, so there is nothing left to park.`);
  const reply = await api.call("parktask", { task_id: task.id, message: message?.trim() || "Parked by hand." });
  if (json) return printJson(reply);
  const stopped = reply.settled_sessions > 0 ? ` ${task.step} is being stopped, and its work is kept.` : "";
  say(["Parked ", idOf(task.id), `.${stopped} To go on: crew retry ${id}`]);
}

export async function cancel(context: CommandContext, given: string, { message, json }: Options): Promise<void> {
  const api = await context.api();
  const { task } = await findTask(api, given);
  const reply = await api.call("canceltask", { task_id: task.id, message: message?.trim() || undefined });
  if (json) return printJson(reply);
  if (task.cancelled_at) return say(["Task ", idOf(task.id), " was already cancelled."]);
  say(["Cancelled ", idOf(task.id), `.${task.status === "running" ? ` ${task.step} is being stopped.` : ""}`]);
}
