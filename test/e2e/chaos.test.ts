import { expect, it, onTestFinished } from "vitest";
import { audit } from "../../scripts/chaos/audit.mjs";
import { soak } from "../../scripts/chaos/soak.mjs";
import { openStage } from "../../scripts/chaos/stage.mjs";

it("keeps all six promises through a soak of three faults", async () => {
  const options = { seed: 1, faults: 3, workers: 2 };
  const stage = await openStage(options);
  onTestFinished(() => stage.close());
  const record = await soak(stage, { ...options, stop: AbortSignal.timeout(240_000) });
  expect(record.finished).toBe(true);
  expect(Object.values((await audit(stage, record)).breaches)).toEqual([[], [], [], [], [], []]);
});
