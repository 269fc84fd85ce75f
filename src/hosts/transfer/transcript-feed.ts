import type { CrewApi } from "../../api/actions.js";
import { isApiError } from "../../api/errors.js";
import { messageOf } from "../../system/errors.js";
import type { Logger } from "../../system/logger.js";
import type { TranscriptEntry } from "../../task/transcript.js";
import { retryingApi } from "../../worker/retrying-api.js";

const DELAY_MS = 1000;
/** Even at six bytes a character, this many of the longest entries fit in a call. */
const ENTRIES_PER_CALL = 32;

/** Sends a host's transcript to the board, in order, within a second of its writing. */
export class TranscriptFeed {
  readonly #waiting: TranscriptEntry[] = [];
  #sent = { session_id: "", count: 0 };
  #sending = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly api: CrewApi,
    private readonly log: Logger,
  ) {}

  readonly add = (entry: TranscriptEntry): void => {
    this.#waiting.push(entry);
    this.#timer ??= setTimeout(() => this.flush(), DELAY_MS);
  };

  /** Resolves once the board has all that was written. A session's entries are flushed before the next one's begin. */
  flush(): Promise<void> {
    this.stop();
    this.#sending = this.#sending.then(() => this.#send());
    return this.#sending;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  async #send(): Promise<void> {
    for (let [next] = this.#waiting; next; [next] = this.#waiting) {
      const { session_id } = next;
      const first = this.#sent.session_id === session_id ? this.#sent.count : 0;
      const entries = this.#waiting.splice(0, ENTRIES_PER_CALL);
      this.#sent = { session_id, count: first + entries.length };
      try {
        await retryingApi(this.api, this.log).call("appendtranscript", { session_id, first, entries });
      } catch (error) {
        // The host's own copy has them, and a transcript fails no step.
        this.#waiting.length = 0;
        if (!isApiError(error, "conflict")) this.log.warn(`The board took no transcript: ${messageOf(error)}`);
      }
    }
  }
}
