import { readPolicy } from "../../api/config.js";
import type { ProviderPause } from "../../api/dispatch-state.js";
import { backoff } from "../../system/clock.js";
import { describePause } from "../../workflow/admission.js";
import type { Handlers } from "../context.js";
import { readConfig } from "../records/settings.js";
import { type Store, toUtc } from "../store.js";
import { addNotice } from "./notices.js";

const LONGEST_DELAY_SECONDS = 6 * 3600;
const FIRST_RATE_LIMIT_SECONDS = 60;

export const providerHandlers: Handlers<"pauseprovider" | "resumeprovider"> = {
  pauseprovider(context, { provider, cause, message, until }) {
    const { store, now } = context;
    const named = until && Date.parse(until) > now.getTime() ? toUtc(until) : undefined;
    const old = findPause(store, provider);
    // Sessions that hit the same limit during one pause count as one strike. A later reset time still extends the
    // pause.
    if (old && Date.parse(old.until) > now.getTime()) {
      const pause = named && named > old.until ? savePause(store, { ...old, cause, message, until: named }) : old;
      return { pause, first: false };
    }
    const strikes = (old?.strikes ?? 0) + 1;
    const end = named ?? new Date(now.getTime() + delaySeconds(store, cause, strikes) * 1000).toISOString();
    const pause = savePause(store, { provider, cause, message, until: end, strikes, paused_at: now.toISOString() });
    if (!old) addNotice(context, { type: "provider_paused", message: describePause(pause), provider });
    return { pause, first: !old };
  },

  resumeprovider({ store }, { provider, paused_before }) {
    const pause = findPause(store, provider);
    if (!pause || (paused_before && Date.parse(pause.paused_at) >= Date.parse(paused_before)))
      return { resumed: false };
    store.run("DELETE FROM provider_pauses WHERE provider = ?", provider);
    return { resumed: true };
  },
};

function delaySeconds(store: Store, cause: ProviderPause["cause"], strikes: number): number {
  const { providerPauseSeconds } = readPolicy(readConfig(store));
  const first =
    cause === "rate_limit" ? Math.min(providerPauseSeconds, FIRST_RATE_LIMIT_SECONDS) : providerPauseSeconds;
  return backoff(strikes - 1, first, LONGEST_DELAY_SECONDS);
}

export function listPauses(store: Store): ProviderPause[] {
  return store.records("SELECT record FROM provider_pauses ORDER BY provider");
}

export function findPause(store: Store, provider: string): ProviderPause | undefined {
  return store.record("SELECT record FROM provider_pauses WHERE provider = ?", provider);
}

function savePause(store: Store, pause: ProviderPause): ProviderPause {
  store.run("REPLACE INTO provider_pauses VALUES (?, ?)", pause.provider, JSON.stringify(pause));
  return pause;
}
