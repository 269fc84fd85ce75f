import { expect, it } from "vitest";
import { loadedDependencies, readManifest } from "../../src/admin/release/stage.js";
import { packagePath } from "../../src/system/package.js";

it("finds the packages that the bundle loads, however it loads them, and none that it holds", () => {
  const { required, optional } = loadedDependencies(packagePath(), readManifest(packagePath()));
  const names = Object.keys({ ...required, ...optional });
  expect(names).toEqual(expect.arrayContaining(["@photostructure/sqlite", "playwright-core", "string-width"]));
  expect(names).not.toContain("zod");
});
