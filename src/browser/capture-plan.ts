import { join } from "node:path";
import { z } from "zod";
import { readJsonFile, writeFileAtomic } from "../system/files.js";

export interface Viewport {
  width: number;
  height: number;
}

export const DESKTOP: Viewport = { width: 1440, height: 900 };
export const VIEWPORTS = { desktop: DESKTOP, mobile: { width: 390, height: 844 } };
export const MOST_TARGETS = 4;
/** The list is cut here, since splitting one with unclosed brackets takes quadratic time. */
const LONGEST_LIST = 4000;

export type CaptureKind = "baseline" | "postchange";
export type Device = keyof typeof VIEWPORTS;

const FRAMES = [
  ["desktop", "top"],
  ["desktop", "target"],
  ["mobile", "target"],
  ["desktop", "hover"],
  ["desktop", "focus"],
  ["desktop", "pressed"],
] as const;

export interface Frame {
  /** The file's name without its kind and extension, the same before and after: `01-desktop1440x900-top`. */
  stem: string;
  device: Device;
  state: (typeof FRAMES)[number][1];
}

export interface PlannedTarget {
  /** Empty for the product's start page. */
  path: string;
  /** A CSS selector, or words that hold an element's text. Empty for the page as a whole. */
  element: string;
  frames: Frame[];
}

/**
 * The captures to take. `targets` is a list such as `/cart #checkout, /account "Save"`; without one, the
 * start page is searched for whatever `description` names. The same arguments always give the same plan.
 */
export function capturePlan(targets: string | undefined, description: string): PlannedTarget[] {
  const named = splitList(targets ?? "").map(parseTarget);
  const list = named.length > 0 ? named.slice(0, MOST_TARGETS) : [{ path: "", element: oneLine(description) }];
  return list.map((target, index) => {
    const pageIsNew = list.findIndex(({ path }) => path === target.path) === index;
    const frames = FRAMES.map(([device, state], offset) => {
      const number = String(index * FRAMES.length + offset + 1).padStart(2, "0");
      const { width, height } = VIEWPORTS[device];
      return { stem: `${number}-${device}${width}x${height}-${state}`, device, state };
    });
    return { ...target, frames: frames.filter(({ state }) => pageIsNew || state !== "top") };
  });
}

export function captureFile(kind: CaptureKind, stem: string): string {
  return `${kind}-${stem}.png`;
}

export function describeTarget({ path, element }: Pick<PlannedTarget, "path" | "element">): string {
  return `${path || "/"} ${element.length > 80 ? `${element.slice(0, 79)}…` : element}`.trim();
}

/** The plan on one line. */
export function describePlan(plan: readonly PlannedTarget[]): string {
  const targets = plan.map(
    (target) => `${describeTarget(target)} (${target.frames.map(({ stem }) => stem).join(" ")})`,
  );
  return `${targets.join("; ")}; console errors; ARIA tree; horizontal overflow`;
}

/** Splits at commas and semicolons, but not inside quotes or a selector's brackets. */
function splitList(text: string): string[] {
  const list = text.slice(0, LONGEST_LIST).replaceAll("`", "");
  const items = list.match(/(?:"[^"]*"|\[[^\]]*\]|\([^)]*\)|[^,;])+/g) ?? [];
  return [...new Set(items.map(oneLine))].filter((item) => item !== "" && !/^(none|n\/a)\.?$/i.test(item));
}

function parseTarget(item: string): Pick<PlannedTarget, "path" | "element"> {
  const [, path = "", element = ""] = /^(\/\S*)? ?(.*)$/.exec(item) ?? [];
  return { path, element };
}

function oneLine(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}

const FILE = "capture.json";

const viewSchema = z.object({
  target: z.string(),
  device: z.string(),
  status: z.number().nullable(),
  /** False when nothing matched, and the whole page was captured instead. */
  found: z.boolean(),
  scrollY: z.number(),
  /** How much wider than the window the page is. */
  overflowPx: z.number(),
  consoleErrorCount: z.number(),
  consoleErrors: z.array(z.string()),
  /** Requests to other origins, which the browser refused. */
  blocked: z.array(z.string()),
  aria: z.string(),
  stems: z.array(z.string()),
});

const recordSchema = z.object({
  /** What was captured: a commit, or the address of a deployed product. */
  source: z.string(),
  /** The list of targets that the plan was made from, or null for the task's own words. */
  targets: z.string().nullable(),
  views: z.array(viewSchema),
});

/** What was measured of one target on one device, and which frames were taken of it. */
export type View = z.output<typeof viewSchema>;
export type CaptureRecord = z.output<typeof recordSchema>;

export function writeCaptureRecord(folder: string, record: CaptureRecord): void {
  writeFileAtomic(join(folder, FILE), `${JSON.stringify(record, null, 2)}\n`);
}

/** Undefined for a folder that Crew did not fill. */
export function readCaptureRecord(folder: string): CaptureRecord | undefined {
  return readJsonFile(join(folder, FILE), recordSchema);
}
