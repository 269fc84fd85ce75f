import { expect, it } from "vitest";
import { findBrowser } from "../../src/browser/launch.js";

it("names the setting when there is no browser", () => {
  expect(findBrowser({ executablePath: "/no/such/chrome" }).reason).toMatch(/browser\.executablePath.*\/no\/such/);
});
