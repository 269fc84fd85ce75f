import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Locator, Page } from "playwright-core";
import { wakingDeadline } from "../system/clock.js";
import { CrewError, messageOf } from "../system/errors.js";
import { writeFileAtomic } from "../system/files.js";
import { clip } from "../system/text.js";
import {
  type CaptureKind,
  type CaptureRecord,
  captureFile,
  type Device,
  describeTarget,
  type Frame,
  type PlannedTarget,
  VIEWPORTS,
  type View,
  writeCaptureRecord,
} from "./capture-plan.js";
import type { OriginGuard } from "./origin-guard.js";
import { PageLog } from "./page-log.js";

const VIEW_MS = 180_000;
const SETTLED = { locale: "en-US", timezoneId: "UTC", colorScheme: "light", reducedMotion: "reduce" } as const;

interface CaptureRequest {
  guard: OriginGuard;
  plan: readonly PlannedTarget[];
  kind: CaptureKind;
  /** Replaced as a whole, and only once every capture has been taken. */
  folder: string;
  origin: Pick<CaptureRecord, "source" | "targets">;
  /** The capture to compare with. Its scroll positions and frames are repeated, so that only the change differs. */
  alignWith?: CaptureRecord;
  mask?(text: string): string;
}

/** A page that could not be captured. */
export class CaptureError extends CrewError {}

export async function capture(browser: Browser, request: CaptureRequest): Promise<CaptureRecord> {
  const draft = `${request.folder}.partial`;
  rmSync(draft, { recursive: true, force: true });
  try {
    const views: View[] = [];
    for (const target of request.plan) {
      for (const device of ["desktop", "mobile"] as const) {
        views.push(await captureView(browser, { ...request, folder: draft }, target, device));
      }
    }
    const record = { ...request.origin, views };
    writeCaptureRecord(draft, record);
    rmSync(request.folder, { recursive: true, force: true });
    renameSync(draft, request.folder);
    return record;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

async function captureView(browser: Browser, request: CaptureRequest, planned: PlannedTarget, device: Device) {
  const { guard, mask = (text) => text } = request;
  const label = describeTarget(planned);
  const paired = request.alignWith?.views.find((view) => view.target === label && view.device === device);
  const address = guard.resolve(planned.path);
  if (!address) throw new CaptureError(`${planned.path} is outside the product`);
  // A context of its own, so that no cookie or storage carries over from one capture to the next.
  const context = await browser.newContext({ ...SETTLED, viewport: VIEWPORTS[device], hasTouch: device === "mobile" });
  const deadline = wakingDeadline(VIEW_MS, () => void context.close().catch(() => {}));
  try {
    const log = new PageLog(context, guard);
    const page = await context.newPage();
    const response = await page.goto(address, { waitUntil: "domcontentloaded", timeout: 60_000 });
    await log.settle(page);
    if (!guard.admits(page.url())) throw new Error("it leads outside the product");

    const target = await findTarget(page, planned.element);
    const region = target ?? page.locator("css=main, body").last();
    const absent = !target && planned.element !== "" && (isExact(planned.element) || paired?.found);
    const control = absent ? undefined : await findControl(page, region);
    const measured = {
      aria: mask(clip(await region.ariaSnapshot(), 6000)),
      overflowPx: Number(await page.evaluate("Math.max(0, document.documentElement.scrollWidth - innerWidth)")),
      scrollY: 0,
    };
    const stems: string[] = [];
    for (const { stem, state } of planned.frames.filter((frame) => frame.device === device)) {
      if (state === "target") {
        measured.scrollY = await scrollTo(page, target, paired);
        await log.settle(page);
      } else if (state !== "top") {
        if (control) await enter(page, control, state);
        else if (!paired?.stems.includes(stem)) continue;
      }
      writeFileAtomic(join(request.folder, captureFile(request.kind, stem)), await steadyScreenshot(page));
      stems.push(stem);
    }
    const entries = log.take();
    const texts = (wanted: string) =>
      [...new Set(entries.filter(({ level }) => level === wanted).map(({ text }) => mask(text)))].slice(0, 10);
    return {
      target: label,
      device,
      status: response?.status() ?? null,
      found: target !== undefined || planned.element === "",
      ...measured,
      consoleErrorCount: log.errors,
      consoleErrors: texts("error"),
      blocked: texts("blocked"),
      stems,
    };
  } catch (error) {
    throw new CaptureError(`${planned.path || "/"} could not be captured: ${messageOf(error).split("\n")[0]}`);
  } finally {
    deadline.cancel();
    await context.close().catch(() => {});
  }
}

/** Centres the target, unless it is visible where the `paired` view was scrolled to. Returns the scroll position. */
async function scrollTo(page: Page, target: Locator | undefined, paired: View | undefined): Promise<number> {
  if (paired) await page.evaluate(`scrollTo({ top: ${paired.scrollY}, behavior: "instant" })`);
  const box = await target?.boundingBox();
  const height = page.viewportSize()?.height ?? 0;
  const middle = box ? box.y + box.height / 2 : 0;
  if (target && box && !(paired && middle >= 0 && middle <= height)) {
    const block = box.height > height ? "start" : "center";
    await target.evaluate((node, where) => node.scrollIntoView({ block: where, behavior: "instant" }), block);
  }
  return Number(await page.evaluate("scrollY"));
}

async function enter(page: Page, control: Locator, state: Frame["state"]): Promise<void> {
  if (state === "focus") {
    await page.mouse.move(0, 0);
    // A focus ring is drawn only if the keyboard was used last.
    await page.keyboard.press("Shift");
    await control.focus();
    return;
  }
  await control.blur();
  await control.hover({ force: true });
  // The button is never released, so nothing is clicked.
  if (state === "pressed") await page.mouse.down();
}

/** CSS animations are disabled. For one that a script drives, it shoots again until two screenshots match. */
async function steadyScreenshot(page: Page): Promise<Buffer> {
  const shoot = () => page.screenshot({ animations: "disabled", caret: "hide" });
  let shot = await shoot();
  for (let tries = 0; tries < 4; tries++) {
    const previous = shot;
    shot = await shoot();
    if (shot.equals(previous)) break;
  }
  return shot;
}

const CONTROLS = `a[href], button, input, select, textarea, summary, [tabindex]:not([tabindex="-1"])`;
const NAMED_ROLES = ["button", "link", "heading", "textbox", "checkbox", "combobox", "tab", "img"] as const;

/** The visible element that a selector, a quoted text or a sentence means, or undefined. */
async function findTarget(page: Page, element: string): Promise<Locator | undefined> {
  if (element === "") return undefined;
  const quoted = /^["'](.+)["']$/.exec(element)?.[1];
  const text = quoted ?? element;
  const ways = [
    ...(quoted ? [] : [page.locator(`css=${element}`)]),
    page.getByText(text, { exact: true }),
    page.getByLabel(text, { exact: true }),
    page.getByText(text),
  ];
  for (const way of ways) {
    const found = await firstVisible(way);
    if (found) return found;
  }
  return isExact(element) ? undefined : mentionedIn(page, element);
}

/** Whether `element` is a selector or a quotation, for which no merely similar element may be used. */
function isExact(element: string): boolean {
  return /^(["'].+["']$|\w*[#.[]\S)/.test(element);
}

/** What hover, focus and press apply to: the target, the control that it is part of, or the first one inside it. */
async function findControl(page: Page, target: Locator): Promise<Locator | undefined> {
  const controls = page.locator(CONTROLS).and(page.locator(":not(:disabled)"));
  const around = target.locator("xpath=ancestor-or-self::*[self::a or self::button or self::summary]");
  for (const way of [target, around, target.locator(CONTROLS)]) {
    const found = await firstVisible(way.and(controls));
    if (found) return found;
  }
  return undefined;
}

/** The element with the longest name that the sentence holds. */
async function mentionedIn(page: Page, sentence: string): Promise<Locator | undefined> {
  const wordList = (text: string) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu);
  const words = (text: string) => ` ${wordList(text)?.join(" ")} `;
  const spoken = words(sentence);
  const mentioned = [...(await page.ariaSnapshot()).matchAll(/- '?(\w+) "([^"\\]{3,})"/g)]
    .flatMap(([, found, name = ""]) => {
      const role = NAMED_ROLES.find((known) => known === found);
      return role && spoken.includes(words(name)) ? [{ role, name }] : [];
    })
    .sort((a, b) => b.name.length - a.name.length || NAMED_ROLES.indexOf(a.role) - NAMED_ROLES.indexOf(b.role));
  const [best] = mentioned;
  return best && firstVisible(page.getByRole(best.role, { name: best.name, exact: true }));
}

async function firstVisible(way: Locator): Promise<Locator | undefined> {
  const visible = way.filter({ visible: true });
  // Counting throws if the text is not a valid selector.
  return (await visible.count().catch(() => 0)) > 0 ? visible.first() : undefined;
}
