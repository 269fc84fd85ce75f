import type { HostProvider } from "../../api/actions/insight.js";
import type { Output } from "../../api/actions.js";
import { age } from "./time.js";

export const START_DAEMON = "Start one with `dispatch`, or `crew service install`.";
export const NO_PROVIDER =
  "No agent CLI is on PATH and crew.json names no provider, so tasks wait. " +
  "Install one: npm install -g --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code";

/** A timer may tick where no daemon runs, so the latest tick is part of the answer. */
export function describeNoDaemon({ last_polled_at }: Output<"gethost">): string {
  return `No daemon is running${last_polled_at ? `; the last tick was ${age(last_polled_at)} ago` : ""}. ${START_DAEMON}`;
}

/** A sentence for each provider whose spend `budget` would not count. */
export function budgetEscapes(providers: readonly HostProvider[], budget: string): string[] {
  return providers.flatMap(({ id, costs }) => {
    switch (costs) {
      case "tokens_only":
        return `The provider ${id} reports no cost, so its spend escapes ${budget}. Give it "prices" in crew.json.`;
      case "unknown":
        return `The provider ${id} may report no cost, and what it does not report escapes ${budget}.`;
      case "subscription":
        return `The provider ${id} is on a subscription, so ${budget} does not hold it back.`;
      default:
        return [];
    }
  });
}
