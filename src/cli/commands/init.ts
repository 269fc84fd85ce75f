import { runningDaemon } from "../../app/running-daemon.js";
import { forgetLostBoard } from "../../settings/lost-board.js";
import { CrewError } from "../../system/errors.js";
import type { CommandContext } from "../context.js";
import { type JsonFlag, paint, printJson, say, warn } from "../output/output.js";
import { NO_PROVIDER } from "../output/status.js";
import { fields, indent, table } from "../output/table.js";

export async function init(context: CommandContext, options: JsonFlag & { newBoard?: boolean }): Promise<void> {
  if (options.newBoard) {
    if (runningDaemon(context.home)) throw new CrewError("The daemon still has the old board open. Stop it first.");
    forgetLostBoard(context.home);
  }
  const { home, api } = await context.crew();
  const [{ projects }, { providers, launcher }] = await Promise.all([
    api.call("listprojects", {}),
    context.ask("gethost", {}),
  ]);
  const board = context.remoteUrl ?? home.boardFile;
  if (options.json) return printJson({ home: home.root, settings: home.settingsFile, board, providers });

  const steps = [
    ...(projects.length === 0 ? [["crew project add PATH", "register a repository"]] : []),
    ['crew add "TITLE"', "file a task"],
    ["dispatch", "start the daemon"],
  ];
  say(
    `Crew's home is ready at ${home.root}.`,
    ...indent(
      fields([
        ["settings", home.settingsFile],
        ["board", board],
        ["providers", providers.map(({ id }) => id).join(", ") || paint("yellow", "none")],
      ]),
    ),
    "",
    paint("bold", "Next"),
    ...indent(
      table(steps, [
        { header: "", cell: ([command = ""]) => paint("cyan", command) },
        { header: "", cell: ([, purpose = ""]) => purpose },
      ]),
    ),
  );
  if (providers.length === 0 && launcher === "local") warn(NO_PROVIDER);
  for (const { unavailable } of providers) if (unavailable) warn(unavailable);
}

export async function workflows(context: CommandContext, options: JsonFlag): Promise<void> {
  const reply = await context.ask("listworkflows", {});
  if (options.json) return printJson(reply);
  say(
    ...fields(
      reply.workflows.map(({ name, description, steps }) => [
        name,
        [description && `${description}\n`, paint("dim", steps.join(", "))],
      ]),
    ),
  );
}
