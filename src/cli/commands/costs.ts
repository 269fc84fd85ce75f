import { formatBilled, formatNotional } from "../../api/money.js";
import { localDay } from "../../system/clock.js";
import { CrewError } from "../../system/errors.js";
import { shortId } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { note, paint, print, printJson } from "../output/output.js";
import { type Grouping, groupSpend, type SpendGroup, spendCsv, totalSpend } from "../output/spend.js";
import { table } from "../output/table.js";

interface Options {
  by: Grouping;
  since?: string;
  until?: string;
  project?: string;
  json?: boolean;
  csv?: boolean;
}

export async function costs(context: CommandContext, { by, project, ...options }: Options): Promise<void> {
  const range = { since: readDay(options.since, "--since"), until: readDay(options.until, "--until") };
  const { rows } = await (await context.api()).call("getcosts", { project, ...range });
  const groups = groupSpend(rows, by);
  const total = totalSpend(rows);
  if (options.json) return printJson({ by, rows: groups, total });
  if (options.csv) return print(...spendCsv(groups, by));
  if (rows.length === 0) {
    const narrowed = project || range.since || range.until;
    return print(narrowed ? "No spend matches that." : "No agent has been called yet, so nothing has been spent.");
  }

  const sum: SpendGroup = { key: "total", ...total };
  const label = (group: SpendGroup) => {
    if (group === sum) return paint("bold", "total");
    return by === "task" && group.key ? paint("cyan", shortId(group.key)) : (group.key ?? "unknown");
  };
  const tokens = (count: number | null, { tokens_partial }: SpendGroup) =>
    count === null ? "unknown" : `${count.toLocaleString("en-US")}${tokens_partial ? "+" : ""}`;
  print(
    ...table(groups.length > 1 ? [...groups, sum] : groups, [
      { header: by.toUpperCase(), cell: label },
      { header: "TOKENS IN", cell: (group) => tokens(group.input_tokens, group), right: true },
      { header: "TOKENS OUT", cell: (group) => tokens(group.output_tokens, group), right: true },
      { header: "COST", cell: ({ cost }) => formatBilled(cost), right: true },
      { header: "SUBSCRIPTION", cell: ({ cost }) => formatNotional(cost), right: true },
      { header: "TITLE", cell: ({ title = "" }) => title, shrinks: true },
    ]),
  );
  if (total.cost.partial)
    note(paint("dim", 'Some calls reported no cost. "prices" in crew.json turn tokens into an estimate.'));
  if (total.cost.notional_usd > 0)
    note(paint("dim", "SUBSCRIPTION is what those calls would have cost. No budget counts it."));
}

/** `7d` is a week of days, today among them. */
function readDay(text: string | undefined, flag: string): string | undefined {
  if (text === undefined) return undefined;
  const days = text === "today" ? 1 : text === "yesterday" ? 2 : Number(/^(\d{1,4})d$/.exec(text)?.[1]);
  const now = new Date();
  if (days > 0) return localDay(new Date(now.getFullYear(), now.getMonth(), now.getDate() - days + 1));
  if (/^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text)) return text;
  throw new CrewError(`${flag} takes a day such as ${localDay(now)}, today, yesterday or 7d, and not "${text}".`);
}
