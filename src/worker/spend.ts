import { type AgentUsage, addUsage, unknownUsage } from "../agents/executor.js";
import type { Usage } from "../api/session.js";
import type { Provider } from "../settings/providers.js";
import type { Limits } from "../settings/schema.js";

const LONGEST_MODEL = 256;
const FURTHEST_RESET_MS = 40 * 86_400_000;

interface Call {
  usage: AgentUsage;
  provider: string;
  /** The provider's entry in the settings. One that a program registered has none. */
  entry: Provider | undefined;
  model: string | undefined;
  role: string;
}

/** A session's usage with one more call in it. A cost that is neither reported nor priced stays unknown. */
export function addCall(total: Usage | undefined, { usage: reported, provider, entry, model, role }: Call): Usage {
  const usage = withoutImpossible(reported);
  const estimate = usage.costUsd === null ? priced(usage, entry, model) : null;
  const costUsd = usage.costUsd ?? estimate;
  return {
    ...addUsage(total ?? unknownUsage, { ...usage, costUsd }),
    partial: total?.partial || costUsd === null,
    estimated: total?.estimated || estimate !== null,
    notional: entry?.billing === "subscription",
    provider,
    model: model?.slice(0, LONGEST_MODEL) ?? total?.model,
    role,
  };
}

/** Turns impossible figures into unknown ones. The board would refuse them, and the step's whole result with them. */
function withoutImpossible({ inputTokens, outputTokens, costUsd }: AgentUsage): AgentUsage {
  const known = (amount: number | null) =>
    amount !== null && amount >= 0 && amount <= Number.MAX_SAFE_INTEGER ? amount : null;
  return { inputTokens: known(inputTokens), outputTokens: known(outputTokens), costUsd: known(costUsd) };
}

export function priceOf(entry: Provider | undefined, model: string | undefined) {
  return entry?.prices[model ?? "*"] ?? entry?.prices["*"];
}

function priced({ inputTokens, outputTokens }: AgentUsage, entry: Provider | undefined, model: string | undefined) {
  const price = priceOf(entry, model);
  if (!price || inputTokens === null || outputTokens === null) return null;
  return (inputTokens * price.input + outputTokens * price.output) / 1_000_000;
}

/** What is left of a session's token and dollar limits. */
export function remaining({ maxTokens, maxCostUsd }: Limits, used: Usage | undefined) {
  const tokens = (used?.inputTokens ?? 0) + (used?.outputTokens ?? 0);
  return {
    maxTokens: maxTokens === undefined ? undefined : maxTokens - tokens,
    maxCostUsd: maxCostUsd === undefined ? undefined : maxCostUsd - (used?.costUsd ?? 0),
  };
}

/** When a limit ends, as the board takes it. A time that cannot be right would pause the provider for good. */
export function plausibleReset(time: Date | undefined): string | undefined {
  return time && Math.abs(time.getTime() - Date.now()) <= FURTHEST_RESET_MS ? time.toISOString() : undefined;
}
