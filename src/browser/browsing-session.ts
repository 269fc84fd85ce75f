import type { Browser, BrowserContext, Page, Response } from "playwright-core";
import { messageOf } from "../system/errors.js";
import { clip, plural } from "../system/text.js";
import { DESKTOP, type Viewport } from "./capture-plan.js";
import type { OriginGuard } from "./origin-guard.js";
import { PageLog } from "./page-log.js";

const ACTION_MS = 10_000;
const NAVIGATION_MS = 60_000;

/** The tester's front tab, and notices of what happened outside the page, such as dialogs and downloads. */
export class BrowsingSession {
  readonly log: PageLog;
  #notices: string[] = [];
  #errorsTold = 0;
  #lastInside: string;
  #viewport: Viewport = DESKTOP;

  private constructor(
    private readonly context: BrowserContext,
    readonly guard: OriginGuard,
  ) {
    this.log = new PageLog(context, guard);
    this.#lastInside = guard.home;
    context.setDefaultTimeout(ACTION_MS);
    context.setDefaultNavigationTimeout(NAVIGATION_MS);
    context.on("page", (page) => {
      page.on("download", (file) => this.#notice(`The page offered the download "${file.suggestedFilename()}".`));
      page.on("filechooser", () => this.#notice("The page asked for a file. This browser has none to give."));
      page.on("crash", () => {
        this.#notice("The tab crashed.");
        page.close().catch(() => {});
      });
    });
    context.on("dialog", (dialog) => {
      this.#notice(`A dialog (${dialog.type()}) said "${dialog.message()}", and was accepted.`);
      dialog.accept(dialog.defaultValue()).catch(() => {});
    });
    context.on("request", (request) => {
      if (!request.isNavigationRequest() || guard.admits(request.url())) return;
      this.#notice(`Crew did not load ${request.url()}: it is outside the product. That is not a defect.`);
    });
  }

  static async begin(browser: Browser, guard: OriginGuard): Promise<BrowsingSession> {
    return new BrowsingSession(await browser.newContext({ viewport: DESKTOP, acceptDownloads: false }), guard);
  }

  /** The newest tab, which is the one that a user would be looking at. */
  async page(): Promise<Page> {
    const page = this.context.pages().at(-1) ?? (await this.context.newPage());
    const size = page.viewportSize();
    if (size?.width !== this.#viewport.width || size.height !== this.#viewport.height) {
      await page.setViewportSize(this.#viewport);
    }
    return page;
  }

  /** The newest tab, showing the product. */
  async productPage(): Promise<Page> {
    for (const popUp of this.context.pages().slice(1)) if (!this.guard.admits(popUp.url())) await popUp.close();
    const page = await this.page();
    if (!this.guard.admits(page.url())) {
      await this.open(this.#lastInside);
      await this.log.settle(page);
    }
    if (this.guard.admits(page.url())) this.#lastInside = page.url();
    return page;
  }

  async open(address: string): Promise<Response | null> {
    const page = await this.page();
    const errorPage = page.waitForEvent("framenavigated", { timeout: ACTION_MS }).catch(() => {});
    try {
      return await page.goto(address, { waitUntil: "domcontentloaded" });
    } catch (error) {
      // Chromium's error page arrives after the failure, and would interrupt whatever is opened next.
      if (/net::ERR_(?!ABORTED)/.test(messageOf(error))) await errorPage;
      throw error;
    }
  }

  async resize(viewport: Viewport): Promise<void> {
    this.#viewport = viewport;
    await this.page();
  }

  /** Resolves once the newest tab's script engine has given an answer of any kind. */
  async ping(): Promise<true> {
    const newest = this.context.pages().at(-1);
    await newest?.evaluate("0").catch(() => {});
    return true;
  }

  /** Closes every tab. Cookies and storage stay, and the next call opens the product again. */
  async closeTabs(): Promise<void> {
    this.#lastInside = this.guard.home;
    await Promise.allSettled(this.context.pages().map((page) => page.close()));
  }

  /** What happened since the last call, other than to the page's content. */
  takeNotices(): string[] {
    const errors = this.log.errors - this.#errorsTold;
    this.#errorsTold = this.log.errors;
    if (errors > 0) this.#notices.push(`The console has ${plural(errors, "new error")}.`);
    return [...new Set(this.#notices.splice(0))];
  }

  #notice(text: string): void {
    if (this.#notices.length < 20) this.#notices.push(clip(text, 400));
  }
}
