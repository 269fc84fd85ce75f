import { z } from "zod";
import type { Home } from "../../settings/home.js";
import { backoff, sleep } from "../../system/clock.js";
import { FileCache } from "../file-cache.js";
import { ForgeError } from "../forge.js";

const FIRST_PAUSE_MS = 60_000;
const LONGEST_PAUSE_MS = 3_600_000;
const WRITE_GAP_MS = 1000;

const pauseSchema = z.object({ until: z.number(), strikes: z.int() });

/** Keeps to GitHub's rate limits. A pause is on disk, so that it binds every process of the home. */
export class RateLimiter {
  readonly #pauses: FileCache<z.output<typeof pauseSchema>>;
  #lastWrite = -Infinity;

  constructor(
    home: Home,
    private readonly apiUrl: string,
  ) {
    this.#pauses = new FileCache(home, "pause", pauseSchema);
  }

  async before(writes: boolean, signal?: AbortSignal): Promise<void> {
    const until = this.#pauses.read(this.apiUrl)?.until ?? 0;
    if (until > Date.now()) throw limited(until);
    if (!writes) return;
    await sleep(Math.max(0, this.#lastWrite + WRITE_GAP_MS - performance.now()), signal);
    this.#lastWrite = performance.now();
  }

  /** Throws if the reply is a refusal for going too fast. */
  after(status: number, headers: Pick<Headers, "get">, body: string): void {
    const retryAfter = Number(headers.get("retry-after"));
    const spent = headers.get("x-ratelimit-remaining") === "0";
    const refused = status === 429 || (status === 403 && (spent || retryAfter > 0 || /rate limit/i.test(body)));
    const now = Date.now();
    const last = this.#pauses.read(this.apiUrl);
    if (!refused && !spent) {
      if (last && last.until <= now) this.#pauses.forget(this.apiUrl);
      return;
    }
    // The reset is by GitHub's clock, which need not agree with this one.
    const toReset = Number(headers.get("x-ratelimit-reset")) * 1000 - (Date.parse(headers.get("date") ?? "") || now);
    const stated = Math.max(retryAfter * 1000 || 0, spent && toReset >= 0 ? toReset + 1000 : 0);
    const strikes = last?.strikes ?? 0;
    const longest = LONGEST_PAUSE_MS + 1000;
    const until = now + (stated ? Math.min(stated, longest) : backoff(strikes, FIRST_PAUSE_MS, longest));
    this.#pauses.write(this.apiUrl, { until, strikes: strikes + 1 });
    if (refused) throw limited(until);
  }
}

function limited(until: number): ForgeError {
  return new ForgeError(`GitHub's rate limit is reached. Crew asks again after ${new Date(until).toISOString()}.`);
}
