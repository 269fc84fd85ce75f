import { join } from "node:path";
import { CaptureError, capture } from "../../browser/capture.js";
import { type CaptureKind, capturePlan } from "../../browser/capture-plan.js";
import { type CaptureRecord, readCaptureRecord } from "../../browser/capture-record.js";
import { listCaptures } from "../../browser/composites.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { type WebRoute, withWebProduct } from "./product.js";

export interface CaptureRequest {
  kind: CaptureKind;
  route: WebRoute;
  commit: string;
  /** Map's list, or null to go by the task's own words. */
  targets: string | null;
  alignWith?: CaptureRecord;
}

export type CaptureResult =
  { kind: "captured"; record: CaptureRecord } | { kind: "uncapturable"; reason: string } | Outcome;

export function planFor({ task }: StepContext, targets: string | null) {
  return capturePlan(targets ?? undefined, `${task.title}. ${task.description}`);
}

/** Fills the task's `baseline/` or `postchange/` from a product that nobody has used yet. */
export function photograph(
  context: StepContext,
  { kind, route, commit, targets, alignWith }: CaptureRequest,
): Promise<CaptureResult> {
  return withWebProduct(context, route, commit, async ({ browser, fence }): Promise<CaptureResult> => {
    try {
      const record = await capture(browser, {
        ...{ fence, kind, alignWith },
        plan: planFor(context, targets),
        folder: join(context.evidenceDir, kind),
        origin: { source: route.kind === "deployed" ? route.url : commit, targets },
        mask: context.mask,
      });
      return { kind: "captured", record };
    } catch (error) {
      if (!(error instanceof CaptureError) || context.signal.aborted) throw error;
      return { kind: "uncapturable", reason: error.message };
    }
  });
}

export function whyNotCaptured(result: Exclude<CaptureResult, { kind: "captured" }>): string {
  return "reason" in result ? result.reason : `the capture ended as ${result.kind}`;
}

export function captureRefs({ evidenceDir }: StepContext, kind: CaptureKind): string[] {
  return [...listCaptures(evidenceDir, kind).values()];
}

export function baselineRecord({ evidenceDir }: StepContext): CaptureRecord | undefined {
  return readCaptureRecord(join(evidenceDir, "baseline"));
}

/** Pictures that someone else has put in `baseline/` are never replaced. */
export function baselineIsForeign(context: StepContext): boolean {
  return captureRefs(context, "baseline").length > 0 && !baselineRecord(context);
}
