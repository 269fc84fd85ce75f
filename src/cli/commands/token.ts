import type { Scope } from "../../api/actions/action.js";
import type { CommandContext } from "../context.js";
import { note, paint, print, printJson } from "../output/output.js";
import { table } from "../output/table.js";
import { moment } from "../output/time.js";

interface Options {
  json?: boolean;
}

export async function create(
  context: CommandContext,
  name: string,
  options: Options & { scope: Scope; project?: string },
) {
  const { scope, project } = options;
  const reply = await (await context.api()).call("createtoken", { name, scope, project });
  if (options.json) return printJson(reply);
  print(reply.secret);
  note(paint("dim", `That is the ${scope} token ${name}, and it is not shown again. Put it in CREW_BOARD_TOKEN.`));
}

export async function list(context: CommandContext, options: Options): Promise<void> {
  const { tokens } = await (await context.api()).call("listtokens", {});
  if (options.json) return printJson({ tokens });
  if (tokens.length === 0) return print("There is only the home's own token. Make another: crew token create NAME");
  print(
    ...table(tokens, [
      { header: "NAME", cell: ({ name }) => paint("cyan", name) },
      { header: "SCOPE", cell: ({ scope }) => scope },
      { header: "PROJECT", cell: ({ project }) => project ?? "" },
      { header: "CREATED", cell: ({ created_at }) => moment(created_at) },
    ]),
  );
}

export async function revoke(context: CommandContext, name: string, options: Options): Promise<void> {
  const reply = await (await context.api()).call("revoketoken", { name });
  if (options.json) printJson(reply);
  else print(`Revoked the token ${name}.`);
}
