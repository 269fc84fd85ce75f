import { describe, expect, it } from "vitest";

/** A suite that needs something installed. Without it the suite skips and says how to get it; under CI it fails. */
export function describeWith(present, howToGet, name, suite) {
  if (!expect.getState().testPath.endsWith(".system.test.ts")) {
    throw new Error(`"${name}" needs more than Node and git, so it belongs in a file that ends in .system.test.ts.`);
  }
  if (present) return describe(name, suite);
  return it(name, ({ skip }) => {
    if (process.env.CI) throw new Error(`CI must not skip this suite. ${howToGet}`);
    console.warn(`Skipped "${name}". ${howToGet}`);
    skip(howToGet);
  });
}
