import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { View } from "../../browser/capture-record.js";
import { type Composite, manifest } from "../../browser/composites.js";
import { quote, section } from "../../step-kit/prompt.js";
import { digest } from "../../system/digest.js";
import { clip } from "../../system/text.js";
import type { BaselineComparison } from "./comparison.js";

/** With more than this in one request, some models refuse pictures as wide as a side-by-side. */
const MOST_PICTURES = 20;
const OTHER_WORK =
  "Other work may have shipped between before and after. Do not fail this task for a difference that has nothing to do with it.";

/** The pictures to attach, as they are cited. If not all fit, each frame gets its most telling one first. */
export function chooseAttachments(evidence: string, composites: readonly Composite[]): string[] {
  const ranked = composites.flatMap((composite) => {
    if (composite.kind === "skip") return composite.after ? [{ file: composite.after, rank: 0 }] : [];
    const { stem, after, sideBySide, overlay, changedPixels } = composite;
    const atRest = /-(top|target)$/.test(stem) ? 0 : 2;
    if (changedPixels === 0) return [{ file: after, rank: 5 + atRest }];
    return [
      { file: sideBySide, rank: atRest },
      { file: overlay, rank: 1 + atRest },
      { file: after, rank: 2 + atRest },
    ];
  });
  // A short page's top is also its target, and a control may look the same when hovered: once is enough.
  const seen = new Set<string>();
  const distinct = ranked.filter(({ file }) => {
    const content = digest(readFileSync(join(evidence, file), "base64"));
    return !seen.has(content) && seen.add(content);
  });
  const kept = distinct.toSorted((a, b) => a.rank - b.rank).slice(0, MOST_PICTURES);
  return distinct.filter((picture) => kept.includes(picture)).map(({ file }) => file);
}

/** The sections of the prompt that go with the pictures. They hold measurements, and no word on how anything looks. */
export function describeAttachments(
  { composites, before, after, exact }: BaselineComparison,
  attachments: readonly string[],
): string[] {
  const paired = composites.some(({ kind }) => kind === "pair");
  const pictures = [
    `In the order in which they are attached:\n\n${attachments.map((file, index) => `${index + 1}. ${file}`).join("\n")}`,
    `A picture that is identical to one of these is left out, and so are the least telling beyond ${MOST_PICTURES}.`,
    paired ? "The manifest gives each pair's changed pixels, and the box around them." : "There is no baseline.",
    quote(manifest(composites)),
    ...(paired && !exact ? [OTHER_WORK] : []),
  ];
  const views = after.views.map((view, index) => {
    const counterpart = before?.views[index];
    const facts = [counterpart ? `Before:\n${measurements(counterpart)}` : "", `After:\n${measurements(view)}`];
    return `## ${view.target} on ${view.device} (${view.stems.join(", ")})\n\n${quote(facts.join("\n\n"), 8000)}`;
  });
  return [section("The pictures", pictures.join("\n\n")), section("Measurements", views.join("\n\n"))];
}

function measurements(view: View): string {
  const facts = [
    `HTTP status: ${view.status}`,
    `target: ${view.found ? "found" : "not found, so the page stands in for it"}`,
    `horizontal overflow: ${view.overflowPx}px`,
    `console errors: ${[view.consoleErrorCount, ...view.consoleErrors].join("; ")}`,
    ...(view.blocked.length > 0 ? [`blocked by Crew, and no fault of the change: ${view.blocked.join(" ")}`] : []),
  ];
  return view.device === "desktop" ? `${facts.join("\n")}\nARIA tree:\n${clip(view.aria, 2500)}` : facts.join("\n");
}
