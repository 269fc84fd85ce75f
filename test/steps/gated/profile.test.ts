import { readFileSync, writeFileSync } from "node:fs";
import { expect, it, vi } from "vitest";
import { openHome } from "../../../src/settings/home.js";
import { profileFiles, publishProfile, readProfile } from "../../../src/task/profile.js";
import { scratch } from "../../support/scratch.js";

const disk = vi.hoisted(() => ({ writesLeft: Infinity }));
vi.mock("../../../src/system/files.js", async (original) => {
  const files = await original();
  const writeFileAtomic = (...args) => {
    if (disk.writesLeft-- <= 0) throw new Error("no space left on device");
    files.writeFileAtomic(...args);
  };
  return { ...files, writeFileAtomic };
});

const rules = (rule) => [{ topic: "Money", rule, sources: [] }];
const profile = (name) => ({ shared: rules(`${name} shared`), local: rules(`${name} local`) });

function published() {
  disk.writesLeft = Infinity;
  const owner = { home: openHome(scratch("home")), project: { id: "shop", repo_path: scratch("repo") } };
  publishProfile(owner, profile("old"), "me");
  return owner;
}

it.each([
  [0, "old"],
  [1, "old"],
  [2, "new"],
])("leaves one whole profile in force when publishing stops after %i writes", (writes, whole) => {
  const owner = published();
  disk.writesLeft = writes;
  expect(() => publishProfile(owner, profile("new"), "me")).toThrow("no space left");
  expect(readProfile(owner)).toMatchObject({ kind: "approved", profile: profile(whole) });
});

it("survives an editor's line ends, and not a changed local rule, a broken file or another home", () => {
  const owner = published();
  const { shared, local } = profileFiles(owner);
  writeFileSync(shared, `\uFEFF${readFileSync(shared, "utf8").replaceAll("\n", "\r\n")}`);
  expect(readProfile(owner).kind).toBe("approved");
  expect(readProfile({ ...owner, home: openHome(scratch("home")) }).problem).toContain("has not been approved here");
  writeFileSync(local, readFileSync(local, "utf8").replace("old local", "other"));
  expect(readProfile(owner).problem).toContain("no longer matches");
  writeFileSync(shared, "<<<<<<< HEAD");
  expect(readProfile(owner).problem).toContain("cannot be read");
});
