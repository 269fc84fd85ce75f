import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { readManifest, replaceStrings, writeVersion } from "../../../src/steps/publish/npm/manifest.js";
import { scratch, writeFiles } from "../../support/scratch.js";

function folderWith(files) {
  const folder = scratch();
  writeFiles(folder, files);
  return folder;
}

it("changes no byte but the version's", () => {
  const manifest = (version) =>
    Buffer.concat([
      Buffer.from('\uFEFF{\r\n\t"about": "\\u2014 — \\"version\\": \\"1.0.0\\" \\\\", "latin": "'),
      Buffer.from([0xe9]),
      Buffer.from('",\r\n\t"2": 1.50, "1": 1e3, "scripts": {"version": "1.0.0"}, "list": ["version", "1.0.0"],\r\n'),
      Buffer.from(`\t"ver\\u0073ion"  :\t"${version}", "name": "version"}`),
    ]);
  const folder = folderWith({ "package.json": manifest("1.0.0") });
  expect(readManifest(folder, null).manifest.version).toBe("1.0.0");
  expect(writeVersion(folder, folder, "1.10.0")).toEqual({ kind: "written", count: 1 });
  expect(readFileSync(join(folder, "package.json"))).toEqual(manifest("1.10.0"));
});

it("edits any document as parsing and printing would", () => {
  fc.assert(
    fc.property(
      fc.jsonValue(),
      fc.jsonValue(),
      fc.string({ unit: "binary" }),
      fc.nat(4),
      (before, after, key, indent) => {
        const print = (version) => JSON.stringify({ before, packages: { [key]: { version, after } } }, null, indent);
        const { json } = replaceStrings(Buffer.from(print("1.0.0")), [["packages", key, "version"]], "2.0.0");
        expect(json.toString()).toBe(print("2.0.0"));
      },
    ),
    { seed: 1 },
  );
});

it("writes a member's version into its own shrinkwrap and its workspace's lockfile, and nowhere else", () => {
  const files = (version) => ({
    "package-lock.json": '{"packages": {"repo/libs/a": {"version": "1.0.0"}}}',
    "repo/package-lock.json": JSON.stringify({
      version: "1.0.0",
      packages: { "": { version: "1.0.0" }, "libs/a": { version }, "libs/b": { version: "1.0.0" } },
    }),
    "repo/libs/a/package.json": JSON.stringify({ version }),
    "repo/libs/a/npm-shrinkwrap.json": JSON.stringify({ version, dependencies: { b: { version: "1.0.0" } } }),
  });
  const folder = folderWith(files("1.0.0"));
  writeVersion(join(folder, "repo/libs/a"), join(folder, "repo"), "1.0.1");
  for (const [name, text] of Object.entries(files("1.0.1")))
    expect(readFileSync(join(folder, name), "utf8")).toBe(text);
});

it("writes nothing if a lockfile is broken", () => {
  const folder = folderWith({ "package.json": '{"version": "1.0.0"}', "package-lock.json": "<<<<<<< HEAD" });
  expect(writeVersion(folder, folder, "1.0.1").reason).toContain("Cannot read package-lock.json");
  expect(readFileSync(join(folder, "package.json"), "utf8")).toContain("1.0.0");
});

it.each([
  [undefined, "the project's folder has none"],
  ['{"name": "shop",}', "Cannot read package.json"],
  ['{"name": "shop"}', "version:"],
  ['{"name": "shop", "version": "v1.0"}', "expected a version such as 1.2.3"],
  ['{"name": "--registry", "version": "1.0.0"}', "expected the name of a package"],
  ['{"name": "shop", "version": "1.0.0", "private": "true"}', "shop is private"],
  ['{"name": "other", "version": "1.0.0"}', "names other, but deploy_slug is shop"],
])("parks on %s", (text, reason) => {
  const read = readManifest(folderWith(text ? { "package.json": text } : {}), "shop");
  expect(read).toEqual({ kind: "parked", reason: expect.stringContaining(reason) });
});
