// Adds and formats money. The commands and the web board share this, so nothing here may need Node or zod.
import type { Cost } from "./task.js";

export function dollars(amount: number): string {
  // Less than a cent must not be shown as $0.00.
  return `$${amount > 0 && amount < 0.01 ? Number(Math.max(amount, 1e-6).toPrecision(1)) : amount.toFixed(2)}`;
}

/** Rounded, so that ten dimes make exactly the dollar at which a budget stops. */
export function sumAmounts(amounts: readonly number[]): number {
  return Number(amounts.reduce((total, amount) => total + amount, 0).toFixed(9));
}

/** The sum of the amounts that are known. Null if none is. */
export function sumKnown(amounts: readonly (number | null)[]): number | null {
  const known = amounts.filter((amount) => amount !== null);
  return known.length === 0 ? null : sumAmounts(known);
}

export function sumCosts(costs: readonly Cost[]): Cost {
  return {
    usd: sumKnown(costs.map(({ usd }) => usd)),
    notional_usd: sumAmounts(costs.map(({ notional_usd }) => notional_usd)),
    partial: costs.some(({ partial }) => partial),
    estimated: costs.some(({ estimated }) => estimated),
  };
}

/** Dollars that count against budgets. Empty when nothing was billed, and never $0 for what is unknown. */
export function formatBilled({ usd, partial, estimated }: Cost): string {
  if (partial && !usd) return "unknown";
  if (usd === null) return "";
  return `${partial ? "at least " : ""}${dollars(usd)}${estimated ? " (estimate)" : ""}`;
}

/** What a subscription's calls would have cost. */
export function formatNotional({ notional_usd, estimated }: Cost): string {
  return notional_usd > 0 ? `${dollars(notional_usd)}${estimated ? " (estimate)" : ""}` : "";
}

export function formatCost(cost: Cost): string {
  const notional = formatNotional(cost);
  return [formatBilled(cost), notional && `${notional} on a subscription`].filter(Boolean).join(", and ");
}
