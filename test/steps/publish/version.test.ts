import fc from "fast-check";
import semver from "semver";
import { expect, it } from "vitest";
import { LEVELS } from "../../../src/api/facts.js";
import { chooseVersion, isSuperseded, prereleaseTag } from "../../../src/steps/publish/npm/version.js";

const line = (version, tag) => ({ version, publishConfig: { tag } });

it.each([
  ["a first publication keeps its version", "0.1.0", [], "major", "0.1.0"],
  ["a patch follows the published version", "1.2.3", ["1.2.3"], "patch", "1.2.4"],
  ["a minor release resets the patch", "1.2.3", ["1.2.3"], "minor", "1.3.0"],
  ["a registry that is ahead is passed", "1.2.3", ["1.10.0", "1.9.0"], "patch", "1.10.1"],
  ["a version that is already bumped stays", "2.0.0", ["1.2.3"], "minor", "2.0.0"],
  ["a bump that is less than was asked for is raised", "1.2.4", ["1.2.3"], "minor", "1.3.0"],
  ["somebody's prerelease does not move a stable line", "1.2.3", ["1.2.3", "2.0.0-rc.1"], "patch", "1.2.4"],
  ["a prerelease counts on, whatever the level", "2.0.0-beta.1", ["1.0.0", "2.0.0-beta.9"], "major", "2.0.0-beta.10"],
  ["a new series of prereleases stays", "2.0.0-beta.0", ["1.0.0", "2.0.0-canary.4"], "patch", "2.0.0-beta.0"],
  ["a prerelease of what is already out is passed", "2.0.0-rc.1", ["2.0.0-rc.1", "2.0.0"], "patch", "2.0.1"],
  ["a prerelease that a person promoted stays", "2.0.0", ["1.4.0", "2.0.0-rc.1"], "patch", "2.0.0"],
])("%s", (_name, own, taken, level, version) => {
  expect(chooseVersion(line(own), taken, level)).toEqual({ version });
});

it("goes on with an older major version only under a tag of its own", () => {
  const taken = ["1.9.3", "2.1.0"];
  expect(chooseVersion(line("1.9.3"), taken, "patch")).toEqual({ behind: "2.1.0" });
  expect(chooseVersion(line("1.9.3", "legacy"), taken, "patch")).toEqual({ version: "1.9.4" });
  expect(chooseVersion(line("1.9.3", "legacy"), [...taken, "2.0.0"], "major")).toEqual({ behind: "2.1.0" });
  expect([isSuperseded(line("1.9.4"), taken), isSuperseded(line("1.9.4", "legacy"), taken)]).toEqual([true, false]);
});

it("never chooses a version that is taken or lower, and keeps its choice once that is written", () => {
  const part = fc.nat(2);
  const suffix = fc.constantFrom("", "", "-beta", "-beta.0", "-beta.1", "-rc.0", "-0");
  const version = fc.tuple(part, part, part, suffix).map(([a, b, c, pre]) => `${a}.${b}.${c}${pre}`);
  const tag = fc.constantFrom(undefined, "legacy");
  fc.assert(
    fc.property(version, tag, fc.array(version), fc.constantFrom(...LEVELS), (own, tag, taken, level) => {
      const chosen = chooseVersion(line(own, tag), taken, level).version;
      fc.pre(chosen !== undefined);
      expect(taken).not.toContain(chosen);
      expect(semver.gte(chosen, own)).toBe(true);
      expect(chooseVersion(line(chosen, tag), taken, level)).toEqual({ version: chosen });
    }),
    { seed: 1, numRuns: 2000 },
  );
});

it("keeps a prerelease from becoming latest", () => {
  const tags = ["1.0.0", "1.0.0-beta.2", "1.0.0-3", "1.0.0-latest.1", "1.0.0-x.1"].map((v) => prereleaseTag(line(v)));
  expect(tags).toEqual([undefined, "beta", "next", "next", "next"]);
  expect(prereleaseTag(line("1.0.0-beta.2", "canary"))).toBeUndefined();
});
