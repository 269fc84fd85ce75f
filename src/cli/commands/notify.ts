import { testMessage } from "../../notify/message.js";
import { send } from "../../notify/sender.js";
import type { Receiver } from "../../settings/notify.js";
import { CrewError } from "../../system/errors.js";
import { clip, clipMiddle } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { interruption } from "../input.js";
import { EXIT, hint, type JsonFlag, paint, print, printJson } from "../output/output.js";
import { printTable } from "../output/table.js";

export async function test(context: CommandContext, id: string | undefined, { json }: JsonFlag): Promise<number> {
  const signal = interruption();
  const results = await Promise.all(
    receiversOf(context, id).map(async (receiver) => {
      let output = "";
      const onOutput = (text: string) => {
        output = clipMiddle(output + text, 2000);
      };
      const result = await send(context.home, receiver, testMessage(), { signal, onOutput });
      return { id: receiver.id, problem: result.kind === "delivered" ? null : result.problem, output };
    }),
  );
  if (json) printJson({ receivers: results });
  else {
    for (const { id, problem, output } of results) {
      print([`${id}: `, problem ? paint("red", `failed: ${problem}.`) : paint("green", "delivered")]);
      if (problem && output.trim()) hint(output.trim());
    }
  }
  return results.some(({ problem }) => problem) ? EXIT.failure : EXIT.success;
}

export async function list(context: CommandContext, { json }: JsonFlag): Promise<void> {
  const wanted = json && context.settings.notify.length === 0 ? [] : receiversOf(context);
  const known = (await (await context.api()).call("listreceivers", {})).receivers;
  const receivers = wanted.map(({ id, kind, on }) => {
    const { owed = {}, problem = null, retry_at = null } = known.find((one) => one.id === id) ?? {};
    return { id, kind, on, owed: on.reduce((sum, type) => sum + (owed[type] ?? 0), 0), problem, retry_at };
  });
  if (json) return printJson({ receivers });
  printTable(receivers, [
    { header: "ID", cell: ({ id }) => id },
    { header: "KIND", cell: ({ kind }) => kind },
    { header: "ON", cell: ({ on }) => on.join(", "), shrinks: true },
    { header: "OWED", cell: ({ owed }) => String(owed), right: true },
    { header: "PROBLEM", cell: ({ problem }) => paint("red", problem ?? "") },
  ]);
}

function receiversOf({ settings, home }: CommandContext, id?: string): Receiver[] {
  const all = settings.notify;
  if (all.length === 0) {
    const example = '"notify": [{ "kind": "slack", "urlEnv": "SLACK_WEBHOOK_URL" }]';
    throw new CrewError(`No receiver is set. Add one to ${home.settingsFile}, such as ${example}`);
  }
  const named = all.filter((receiver) => id === undefined || receiver.id === id);
  if (named.length > 0) return named;
  const ids = all.map((receiver) => receiver.id).join(", ");
  throw new CrewError(`There is no receiver "${clip(id ?? "", 80)}". The receivers are: ${ids}.`);
}
