import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { messageOf } from "../system/errors.js";
import { writeFileAtomic } from "../system/files.js";
import type { CaptureKind } from "./capture-plan.js";
import type { Box, Comparison } from "./picture.js";

/** Paths are relative to the task's evidence folder, as reports cite them. */
export type Composite =
  | {
      kind: "pair";
      stem: string;
      after: string;
      sideBySide: string;
      overlay: string;
      changedPixels: number;
      changedBox: Box | null;
    }
  | { kind: "skip"; stem: string; after: string | undefined; reason: string };

/** The PNG files in the evidence folder's `baseline/` or `postchange/`, by stem. */
export function listCaptures(evidence: string, kind: CaptureKind): Map<string, string> {
  const folder = join(evidence, kind);
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".png")) : [];
  const stem = (name: string) => name.slice(name.startsWith(`${kind}-`) ? kind.length + 1 : 0, -".png".length);
  return new Map(names.sort().map((name) => [stem(name), `${kind}/${name}`]));
}

/** Pairs `baseline/` with `postchange/` by stem, and fills `composites/` afresh, `manifest.txt` included. */
export async function compose(evidence: string, { useBaseline = true } = {}): Promise<Composite[]> {
  const { compare } = await import("./picture.js");
  const befores = useBaseline ? listCaptures(evidence, "baseline") : new Map<string, string>();
  const afters = listCaptures(evidence, "postchange");
  const read = (file: string) => readFileSync(join(evidence, file));
  rmSync(join(evidence, "composites"), { recursive: true, force: true });

  const composeOne = (stem: string): Composite => {
    const [before, after] = [befores.get(stem), afters.get(stem)];
    if (!before || !after) return { kind: "skip", stem, after, reason: before ? "no postchange" : "no baseline" };
    let comparison: Comparison;
    try {
      comparison = compare(read(before), read(after));
    } catch (error) {
      return { kind: "skip", stem, after, reason: `unreadable: ${messageOf(error)}` };
    }
    const files = { sideBySide: `composites/${stem}-sidebyside.png`, overlay: `composites/${stem}-overlay.png` };
    writeFileAtomic(join(evidence, files.sideBySide), comparison.sideBySide);
    writeFileAtomic(join(evidence, files.overlay), comparison.overlay);
    const { changedPixels, changedBox } = comparison;
    return { kind: "pair", stem, after, changedPixels, changedBox, ...files };
  };
  const composites: Composite[] = [];
  for (const stem of [...new Set([...befores.keys(), ...afters.keys()])].sort()) {
    composites.push(composeOne(stem));
    // Comparing a pair blocks the event loop, so yield to let the worker send its heartbeat.
    await yieldToEventLoop();
  }
  writeFileAtomic(join(evidence, "composites", "manifest.txt"), `${manifest(composites)}\n`);
  return composites;
}

export function manifest(composites: readonly Composite[]): string {
  const line = (composite: Composite) => {
    if (composite.kind === "skip") return `SKIP ${composite.stem} (${composite.reason})`;
    const { stem, sideBySide, overlay, changedPixels, changedBox: box } = composite;
    const where = box ? ` box=${box.width}x${box.height}+${box.x}+${box.y}` : "";
    return `PAIR ${stem} ${sideBySide} ${overlay} changed=${changedPixels}${where}`;
  };
  return composites.map(line).join("\n");
}
