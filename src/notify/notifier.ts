import { statSync } from "node:fs";
import { hostname } from "node:os";
import { readPolicy } from "../api/config.js";
import type { DispatchState } from "../api/dispatch-state.js";
import { remoteBoardUrl } from "../app/connect.js";
import { digest } from "../system/digest.js";
import { messageOf } from "../system/errors.js";
import { deliverOwed, type Sender } from "./sender.js";

/** How long a stop waits for a send in hand. One that is cut short may be sent twice. */
const STOP_GRACE_MS = 2000;
const LONGEST_NAP_MS = 60_000;

/** Sends notices beside the dispatch loop. Each receiver has a lane of its own, so none waits for another. */
export class Notifier {
  readonly #stop = new AbortController();
  readonly #lanes = new Map<string, { again: boolean; busy: boolean; timer?: NodeJS.Timeout }>();
  readonly #work = new Set<Promise<void>>();
  #sender: Sender | undefined;
  #registered: string | undefined;
  #complaint = "";
  #stopping = false;

  /** Call after each tick, with the settings that it used. It returns at once and never throws. */
  wake(sender: Sender, state?: DispatchState): void {
    if (this.#stopping) return;
    this.#sender = sender;
    this.#track(async () => {
      await this.#register(sender);
      if (sender.settings.notify.length === 0) return;
      await logBudgets(sender, state ?? (await sender.api.call("getdispatchstate", {})));
      for (const { id } of sender.settings.notify) this.#drive(id);
    });
  }

  /** Waits until each receiver has had all that it is owed or has failed once, and stops. */
  async finish(): Promise<void> {
    while (this.#work.size > 0) await Promise.all(this.#work);
    this.#stopping = true;
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    const timer = setTimeout(() => this.#stop.abort(), STOP_GRACE_MS);
    await this.finish();
    clearTimeout(timer);
  }

  async #register({ api, home, settings }: Sender): Promise<void> {
    const ids = settings.notify.map(({ id }) => id);
    // Another board need not offer notices to those who use none.
    const unused = ids.length === 0 && !this.#registered && remoteBoardUrl(settings) !== undefined;
    if (unused || this.#registered === ids.join()) return;
    // A receiver is owed what has happened since it was written down, which may be before any tick has seen it.
    const since = statSync(home.settingsFile).ctime.toISOString();
    await api.call("setreceivers", { owner: digest([hostname(), home.root]), ids, since });
    this.#registered = ids.join();
  }

  #drive(id: string): void {
    const lane = this.#lanes.get(id) ?? { again: false, busy: false };
    this.#lanes.set(id, lane);
    lane.again = true;
    if (lane.busy) return;
    lane.busy = true;
    this.#track(async () => {
      try {
        while (lane.again && !this.#stopping) {
          lane.again = false;
          const receiver = this.#sender?.settings.notify.find((one) => one.id === id);
          if (!this.#sender || !receiver) return;
          const waitMs = await deliverOwed(this.#sender, receiver, this.#stop.signal);
          clearTimeout(lane.timer);
          if (waitMs !== null) lane.timer = setTimeout(() => this.#drive(id), Math.min(waitMs, LONGEST_NAP_MS)).unref();
        }
      } finally {
        lane.busy = false;
      }
    });
  }

  /** A board that fails is tried again after the next tick, from the start, since it may have been restored. */
  #track(work: () => Promise<void>): void {
    const done: Promise<void> = work()
      .catch((error) => {
        const complaint = `Cannot send notices: ${messageOf(error)}`;
        if (complaint !== this.#complaint) this.#sender?.log.warn(complaint);
        this.#complaint = complaint;
        this.#registered = undefined;
      })
      .finally(() => this.#work.delete(done));
    this.#work.add(done);
  }
}

/** A provider's budget is in this machine's settings, so the board cannot see it being reached. */
async function logBudgets({ api, settings }: Sender, { config, spend_today }: DispatchState): Promise<void> {
  const budgets = [
    { provider: undefined, spent: spend_today.total.usd, limit: readPolicy(config).dailyBudgetUsd },
    ...settings.providers.map(({ id, dailyBudgetUsd = Infinity }) => ({
      provider: id,
      spent: spend_today.providers[id]?.usd,
      limit: dailyBudgetUsd,
    })),
  ];
  for (const { provider, spent, limit } of budgets) {
    if (spent && spent >= limit) await api.call("logbudget", { provider, spent_usd: spent, limit_usd: limit });
  }
}
