import type { StepKind } from "../step-kit/context.js";
import type { BuiltInKind } from "../workflow/kinds.js";
import { build } from "./build.js";
import { authorize } from "./gated/authorize.js";
import { integrate } from "./integrate.js";
import { map } from "./map.js";
import { publish } from "./publish/publish.js";
import { captureStep } from "./qa/capture.js";
import { review } from "./review.js";
import { triage } from "./triage.js";

/** For a kind that many tasks never come to. Every worker would otherwise pay for it, in time and in memory. */
function onDemand(load: () => Promise<StepKind>): StepKind {
  return {
    perform: async (context) => (await load()).perform(context),
    recover: async (context) => (await load()).recover?.(context),
  };
}

export const builtInSteps: Record<BuiltInKind, StepKind> = {
  triage,
  map,
  build,
  review,
  integrate,
  publish,
  capture: captureStep,
  revert: onDemand(async () => (await import("./revert.js")).revert),
  reproduce: onDemand(async () => (await import("./qa/reproduce.js")).reproduce),
  qa: onDemand(async () => (await import("./qa/qa.js")).qa),
  architect: onDemand(async () => (await import("./spec/architect.js")).architect),
  develop: onDemand(async () => (await import("./spec/develop.js")).develop),
  verify: onDemand(async () => (await import("./spec/verify.js")).verify),
  certify: onDemand(async () => (await import("./spec/certify.js")).certify),
  archive: onDemand(async () => (await import("./spec/archive.js")).archive),
  intake: onDemand(async () => (await import("./gated/intake.js")).intake),
  discovery: onDemand(async () => (await import("./gated/discovery.js")).discovery),
  profile: onDemand(async () => (await import("./gated/discovery.js")).profileChoice),
  planning: onDemand(async () => (await import("./gated/planning.js")).planning),
  gate: onDemand(async () => (await import("./gated/gate.js")).gate),
  execute: onDemand(async () => (await import("./gated/execute.js")).execute),
  assure: onDemand(async () => (await import("./gated/assure.js")).assure),
  authorize,
};
