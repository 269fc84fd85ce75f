import { expect, it } from "vitest";
import { addUsage, unknownUsage } from "../../src/agents/executor.js";

it("adds what is known, and leaves unknown what neither side knows", () => {
  const sum = addUsage({ ...unknownUsage, inputTokens: 1 }, { ...unknownUsage, inputTokens: 2, outputTokens: 0 });
  expect(sum).toEqual({ inputTokens: 3, outputTokens: 0, costUsd: null });
});
