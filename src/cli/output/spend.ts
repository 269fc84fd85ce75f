import type { SpendRow } from "../../api/actions/state.js";
import { type Cost, noCost } from "../../api/task.js";
import { oneLine } from "./output.js";

export type Grouping = "day" | "project" | "task" | "role" | "provider";

export interface Spend {
  input_tokens: number | null;
  output_tokens: number | null;
  /** Some of the calls gave no token counts, so these are lower bounds. */
  tokens_partial: boolean;
  cost: Cost;
}

export interface SpendGroup extends Spend {
  /** The day, project, task id, role or provider. Null where the board was not told. */
  key: string | null;
  title?: string;
}

/** Days in their order, and anything else with the dearest first. */
export function groupSpend(rows: readonly SpendRow[], by: Grouping): SpendGroup[] {
  const members = new Map<string | null, SpendRow[]>();
  for (const row of rows) {
    const key = row[by === "task" ? "task_id" : by];
    if (!members.get(key)?.push(row)) members.set(key, [row]);
  }
  const groups = [...members].map(([key, own]) => ({
    key,
    ...(by === "task" && { title: own.at(-1)?.title }),
    ...totalSpend(own),
  }));
  const weight = ({ cost }: Spend) => (cost.usd ?? 0) + cost.notional_usd;
  return groups.sort((a, b) =>
    by === "day" ? Date.parse(a.key ?? "") - Date.parse(b.key ?? "") : weight(b) - weight(a),
  );
}

export function totalSpend(rows: readonly SpendRow[]): Spend {
  return {
    input_tokens: sumKnown(rows.map((row) => row.input_tokens)),
    output_tokens: sumKnown(rows.map((row) => row.output_tokens)),
    tokens_partial: rows.some((row) => row.input_tokens === null || row.output_tokens === null),
    cost: {
      usd: sumKnown(rows.map(({ cost }) => cost.usd)),
      notional_usd: sumKnown(rows.map(({ cost }) => cost.notional_usd)) ?? noCost.notional_usd,
      partial: rows.some(({ cost }) => cost.partial),
      estimated: rows.some(({ cost }) => cost.estimated),
    },
  };
}

function sumKnown(amounts: (number | null)[]): number | null {
  const known = amounts.filter((amount) => amount !== null);
  return known.length === 0 ? null : Number(known.reduce((sum, amount) => sum + amount, 0).toFixed(9));
}

/** What is unknown is an empty cell. */
export function spendCsv(groups: readonly SpendGroup[], by: Grouping): string[] {
  const figures = ["input_tokens", "output_tokens", "usd", "at_least", "estimated", "subscription_usd"];
  const rows = groups.map(({ key, title = "", input_tokens, output_tokens, cost }) => [
    ...(by === "task" ? [key, title] : [key]),
    ...[input_tokens, output_tokens, cost.usd, cost.partial, cost.estimated, cost.notional_usd],
  ]);
  const header = [by, ...(by === "task" ? ["title"] : []), ...figures];
  return [header.join(","), ...rows.map((cells) => cells.map(csvCell).join(","))];
}

function csvCell(value: string | number | boolean | null): string {
  if (typeof value !== "string") return String(value ?? "");
  // Some spreadsheets split at a semicolon too, even inside quotes, so what follows one may open a cell.
  const text = oneLine(value).replace(/(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
