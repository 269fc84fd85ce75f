import type { BrowserContext, Page, Request } from "playwright-core";
import { sleep } from "../system/clock.js";
import { messageOf } from "../system/errors.js";
import { clip } from "../system/text.js";
import type { OriginGuard } from "./origin-guard.js";

const MOST_ENTRIES = 500;
const QUIET_MS = 150;
const LONGEST_SETTLE_MS = 3000;
/** These stay open for as long as the page does. */
const STREAMS = ["eventsource", "websocket", "media"];

export interface LogEntry {
  /** `blocked` is a request that Crew refused, not a fault of the product. */
  level: "error" | "warning" | "info" | "blocked";
  text: string;
}

/** What a context's pages print, throw and request. */
export class PageLog {
  #entries: LogEntry[] = [];
  readonly #pending = new Set<Request>();
  /** Every error so far, also those that were taken or dropped. */
  errors = 0;

  constructor(context: BrowserContext, guard: OriginGuard) {
    const outside = (url: string) => /^https?:/.test(url) && !guard.admits(url);
    context.on("console", (message) => {
      const { url } = message.location();
      const failedLoad = message.text().startsWith("Failed to load resource");
      // The browser requests a favicon by itself, and only some of the time, so a missing one is not reported.
      if (failedLoad && (outside(url) || url.endsWith("/favicon.ico"))) return;
      const socket = /^WebSocket connection to 'ws(.+?)'/.exec(message.text())?.[1];
      if (socket && outside(`http${socket}`)) return this.#add("blocked", `ws${socket}`);
      const type = message.type();
      const level = type === "error" || type === "warning" ? type : "info";
      this.#add(level, failedLoad ? `${message.text()}: ${url.replace(/^https?:\/\/[^/]+/, "")}` : message.text());
    });
    context.on("weberror", (thrown) => this.#add("error", `Uncaught ${messageOf(thrown.error())}`));
    context.on("request", (request) => {
      if (outside(request.url())) this.#add("blocked", request.url());
      else if (!STREAMS.includes(request.resourceType())) this.#pending.add(request);
    });
    context.on("requestfinished", (request) => this.#pending.delete(request));
    context.on("requestfailed", (request) => this.#pending.delete(request));
  }

  /** The entries since the last call. */
  take(): LogEntry[] {
    return this.#entries.splice(0);
  }

  /** Waits until the page has loaded and its requests have paused, but not for a page that polls for ever. */
  async settle(page: Page): Promise<void> {
    for (let waited = 0, quiet = 0; quiet < QUIET_MS && waited < LONGEST_SETTLE_MS; waited += 25) {
      await sleep(25);
      quiet = this.#pending.size === 0 ? quiet + 25 : 0;
    }
    this.#pending.clear();
    await page.waitForLoadState("load", { timeout: LONGEST_SETTLE_MS }).catch(() => {});
  }

  #add(level: LogEntry["level"], text: string): void {
    if (level === "error") this.errors++;
    this.#entries.push({ level, text: clip(text, 500) });
    if (this.#entries.length <= MOST_ENTRIES) return;
    // Drop the oldest entry that is not an error, so that a noisy page cannot push errors out.
    const chatter = this.#entries.findIndex((entry) => entry.level !== "error");
    this.#entries.splice(Math.max(chatter, 0), 1);
  }
}
