import type { Browser } from "playwright-core";
import type { Settings } from "../settings/schema.js";
import { childEnvironment } from "../system/environment.js";
import { CrewError, messageOf } from "../system/errors.js";
import { findExecutable } from "../system/files.js";
import type { ProcessFamily, ProcessScope } from "../system/process-scope.js";
import { clip } from "../system/text.js";
import type { OriginGuard } from "./origin-guard.js";

const BROWSERS = [
  "chromium",
  "chromium-browser",
  "google-chrome",
  "google-chrome-stable",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  "/Applications/Chromium.app/Contents/MacOS/Chromium",
];

/** The same page must give the same pixels, whatever the graphics card and whatever was painted before. */
const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-lcd-text", "--disable-partial-raster"];

export type FoundBrowser = { kind: "found"; path: string } | { kind: "missing"; reason: string };

export function findBrowser({ executablePath }: Pick<Settings["browser"], "executablePath">): FoundBrowser {
  const path = (executablePath ? [executablePath] : BROWSERS).map((name) => findExecutable(name)).find(Boolean);
  if (path) return { kind: "found", path };
  const reason = executablePath
    ? `browser.executablePath in crew.json names ${executablePath}, which is not a program. Correct it, or remove it.`
    : "No Chromium or Chrome is on PATH. Install one, or name it with browser.executablePath in crew.json.";
  return { kind: "missing", reason };
}

export interface BrowserOptions {
  executablePath: string;
  guard: OriginGuard;
  scope: ProcessScope;
  signal?: AbortSignal;
}

/**
 * Runs `work` with a headless browser that has an empty profile and reaches only the origins that the guard admits.
 * Chromium is driven over a pipe and quits when that closes, so it does not outlive a killed worker.
 */
export async function withBrowser<T>(options: BrowserOptions, work: (browser: Browser) => Promise<T>): Promise<T> {
  const { signal } = options;
  const family = options.scope.family();
  const { flags, stopProxy } = await options.guard.startProxy();
  let browser: Browser | undefined;
  const close = () => browser?.close().catch(() => {});
  signal?.addEventListener("abort", close);
  try {
    browser = await launch(options.executablePath, flags, family);
    await adopt(browser, family);
    signal?.throwIfAborted();
    return await work(browser);
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  } finally {
    signal?.removeEventListener("abort", close);
    await close();
    await family.end();
    stopProxy();
  }
}

async function launch(executablePath: string, flags: string[], family: ProcessFamily): Promise<Browser> {
  const { chromium } = await import("playwright-core");
  const start = (chromiumSandbox: boolean) =>
    chromium.launch({
      executablePath,
      chromiumSandbox,
      args: [...FLAGS, ...flags],
      env: { ...childEnvironment(), ...family.env },
      // The worker has its own way of stopping, which saves the work first.
      handleSIGINT: false,
      handleSIGTERM: false,
      handleSIGHUP: false,
    });
  try {
    // Chromium's sandbox refuses root, and needs user namespaces, which many containers lack.
    if (process.getuid?.() === 0) return await start(false);
    return await start(true).catch((error) =>
      /sandbox/i.test(messageOf(error)) ? start(false) : Promise.reject(error),
    );
  } catch (error) {
    const cause = clip(messageOf(error).split("\n")[0] ?? "", 300);
    throw new CrewError(
      `Cannot start the browser ${executablePath}: ${cause}. Name another with browser.executablePath in crew.json.`,
    );
  }
}

/** Records the browser's pid, since Chromium overwrites its environment, and the scope's tag in it, with its title. */
async function adopt(browser: Browser, family: ProcessFamily): Promise<void> {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  for (const { type, id } of processInfo) if (type === "browser") family.adopt(id);
  await session.detach();
}
