import { expect, it } from "vitest";
import { loadedDependencies } from "../../src/admin/release/dependencies.js";
import { readManifest } from "../../src/admin/release/manifest.js";
import { packagePath } from "../../src/system/package.js";

it("finds the packages that the bundle loads, however it loads them, and none that it holds", () => {
  const { required, optional } = loadedDependencies(packagePath(), readManifest(packagePath()));
  const names = Object.keys({ ...required, ...optional });
  expect(names).toEqual(expect.arrayContaining(["@photostructure/sqlite", "playwright-core", "string-width"]));
  expect(names).not.toContain("zod");
});
