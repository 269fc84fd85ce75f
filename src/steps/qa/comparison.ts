import { isEvent } from "../../api/events.js";
import type { CaptureRecord } from "../../browser/capture-record.js";
import { type Composite, compose } from "../../browser/composites.js";
import type { StepContext } from "../../step-kit/context.js";
import { baselineNote, mappedTargets, noteBaseline } from "./baseline.js";
import { baselineIsForeign, baselineRecord, type CaptureResult, photograph, whyNotCaptured } from "./photograph.js";
import type { WebRoute } from "./product.js";
import type { ProductVersion } from "./product-version.js";

export interface BaselineComparison {
  kind: "compared";
  composites: Composite[];
  before: CaptureRecord | undefined;
  after: CaptureRecord;
  /** Whether every difference between the two is this task's doing. */
  exact: boolean;
}

/** Photographs the changed product, takes the baseline again if it does not match, and puts the pictures in pairs. */
export async function compareWithBaseline(
  context: StepContext,
  route: WebRoute,
  { commit, base, alone }: ProductVersion,
): Promise<BaselineComparison | Exclude<CaptureResult, { kind: "captured" }>> {
  const targets = mappedTargets(context);
  const noted = baselineNote(context.events);
  const waived = noted !== undefined && isEvent(noted, "baselineNone");
  const foreign = !waived && baselineIsForeign(context);
  const recorded = waived ? undefined : baselineRecord(context);
  // Pictures pair by number, so a baseline of other targets would pair things that have nothing in common.
  let before = recorded?.targets === targets ? recorded : undefined;

  const result = await photograph(context, { kind: "postchange", route, commit, targets, alignWith: before });
  if (result.kind !== "captured") return result;
  const after = result.record;

  // Other tasks may have landed since Capture, and only the change's own base leaves their work out of the picture.
  const fits = before !== undefined && before.source === base && linesUp(before, after);
  if (route.kind === "preview" && base && !fits && !waived && !foreign) {
    const again = await photograph(context, { kind: "baseline", route, commit: base, targets, alignWith: after });
    if (again.kind === "captured") {
      before = again.record;
      noteBaseline(context);
    } else context.record.remark(`The baseline could not be taken again. ${whyNotCaptured(again)}`);
  }
  const composites = await compose(context.evidenceDir, { useBaseline: foreign || before !== undefined });
  return {
    kind: "compared",
    composites,
    before,
    after,
    exact: alone && before !== undefined && before.source === base,
  };
}

/** Whether every picture of `after` has one in `before`, of the same place. */
function linesUp(before: CaptureRecord, after: CaptureRecord): boolean {
  return after.views.every(({ target, scrollY, stems }, index) => {
    const counterpart = before.views[index];
    return (
      counterpart?.target === target &&
      counterpart.scrollY === scrollY &&
      stems.every((stem) => counterpart.stems.includes(stem))
    );
  });
}
