import type { Session } from "../api/session.js";

/** The silent workers that a dispatcher is watching. Each is watched once, beside the ticks, so that none holds one up. */
export class SilentWorkerWatch {
  readonly #kept = new Map<string, { stop: AbortController; over: Promise<unknown> }>();

  /** Starts `watch`, unless the session is being watched already. It must not throw. */
  keep(session: Session, watch: (session: Session, stop: AbortSignal) => Promise<unknown>): void {
    if (this.#kept.has(session.id)) return;
    const stop = new AbortController();
    this.#kept.set(session.id, {
      stop,
      over: watch(session, stop.signal).finally(() => this.#kept.delete(session.id)),
    });
  }

  async over(): Promise<void> {
    await Promise.all([...this.#kept.values()].map(({ over }) => over));
  }

  /** Gives up the waiting. A worker that is already being ended is seen to its end. */
  async stop(): Promise<void> {
    for (const { stop } of this.#kept.values()) stop.abort();
    await this.over();
  }
}
