import { backoff, sleep, wakingDeadline } from "../../system/clock.js";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 10_000;

/** Looks again and again, until what it sees is `settled` or `waitMs` have passed. Returns the last thing seen. */
export async function pollUntil<Seen>(
  look: () => Promise<Seen>,
  settled: (seen: Seen) => boolean,
  { waitMs, signal }: { waitMs: number; signal: AbortSignal },
): Promise<Seen> {
  const over = new AbortController();
  const deadline = wakingDeadline(waitMs, () => over.abort());
  try {
    for (let pauses = 0; ; pauses++) {
      // A look that began in time does not count as the last, however long it took.
      const isLast = waitMs === 0 || over.signal.aborted;
      const seen = await look();
      if (isLast || settled(seen)) return seen;
      const pauseMs = backoff(pauses, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
      await sleep(pauseMs, AbortSignal.any([signal, over.signal])).catch(() => signal.throwIfAborted());
    }
  } finally {
    deadline.cancel();
  }
}
