import type { Explanation } from "../../api/actions/insight.js";
import type { Output } from "../../api/actions.js";
import { isApiError } from "../../api/errors.js";
import { runningDaemon } from "../../app/queries/daemon.js";
import type { CommandContext } from "../context.js";
import { findTaskId } from "../lookup.js";
import { describeNoDaemon } from "../output/host.js";
import { type Line, paint, printJson, say, warn } from "../output/output.js";
import { headline } from "../output/standing.js";
import { fields, indent } from "../output/table.js";
import { upcoming } from "../output/time.js";

const DAEMON_PATIENCE_MS = 10_000;

export async function why(
  context: CommandContext,
  given: string | undefined,
  options: { json?: boolean },
): Promise<void> {
  const task_id = given === undefined ? undefined : await findTaskId(await context.api(), given);
  const [{ explanations, warnings }, host] = await Promise.all([explain(context, task_id), context.ask("gethost", {})]);
  if (options.json) return printJson({ ...(task_id ? explanations[0] : { explanations }), daemon: host.daemon });

  for (const warning of warnings) warn(warning);
  if (explanations.length === 0) say('No task is open. File one: crew add "TITLE"');
  for (const [index, one] of explanations.entries()) say(...(index > 0 ? [""] : []), ...describe(one));
  const needsTick = explanations.some(({ action, code }) => action !== "none" && code !== "running");
  if (needsTick && !host.daemon) say("", paint("yellow", describeNoDaemon(host)));
}

/** A daemon has a PATH and variables of its own, and it is the daemon's view that keeps a task waiting. */
async function explain(context: CommandContext, task_id: string | undefined): Promise<Output<"explaintasks">> {
  const daemon = context.remoteUrl === undefined ? runningDaemon(context.home) : null;
  if (daemon) {
    const { connectBoard } = await import("../../api/client.js");
    const board = connectBoard({ url: daemon.url, token: context.home.operatorToken(), timeoutMs: DAEMON_PATIENCE_MS });
    try {
      return await board.call("explaintasks", { task_id });
    } catch (error) {
      if (isApiError(error, "unavailable")) warn(`The daemon (pid ${daemon.pid}) does not answer at ${daemon.url}.`);
    } finally {
      await board.close();
    }
  }
  return context.ask("explaintasks", { task_id });
}

function describe({ task_id, reason, action, fix, until, ...task }: Explanation): Line[] {
  const next = {
    start: " Nothing holds it back.",
    park: " The next tick parks it.",
    close: " The next tick closes it.",
  };
  return [
    headline({ id: task_id, ...task }),
    ...indent([
      reason.trim() + (action === "wait" || action === "none" ? "" : next[action]),
      ...fields([
        ["until", until && upcoming(until)],
        ["to go on", fix && paint("cyan", fix)],
      ]),
    ]),
  ];
}
