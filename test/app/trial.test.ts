import { expect, it } from "vitest";
import { checkChecks } from "../../src/admin/doctor/checks.js";
import { loadSetup } from "../../src/app/setup.js";
import { tryCommands } from "../../src/app/trial.js";
import { makeCrew } from "../support/crew.js";
import { git } from "../support/scratch.js";

const files = {
  "src/cart.js": "1",
  "verify.sh": "grep -q 1 src/cart.js",
  "test/cart.js": "",
  "src/cart.test.js": "",
  "vitest.config.js": "",
  "conftest.py": "",
  "notes.txt": "",
};

async function open(project) {
  const crew = await makeCrew({ files, project });
  const stored = async () => (await crew.api.call("listprojects", {})).projects[0];
  const context = { home: crew.home, settings: loadSetup(crew.home).settings, progress() {} };
  const tip = git(crew.repo, "rev-parse", "main");
  return {
    crew,
    trial: async () => tryCommands(context, await stored(), tip, new AbortController().signal),
    async doctor() {
      const findings = await checkChecks(crew, await stored(), await crew.api.call("getdispatchstate", {}));
      return findings.map(({ message }) => message).join();
    },
  };
}

it("spoils the source, and neither the tests nor what runs them", async () => {
  const { trial, doctor, crew } = await open({ checks: ["sh verify.sh"] });
  expect(await doctor()).toContain("never been seen to pass");
  expect(await trial()).toEqual({
    kind: "proven",
    spoiled: ["src/cart.js"],
    failure: expect.stringContaining("verify.sh"),
  });
  expect([await doctor(), git(crew.repo, "status", "-s")]).toEqual(["", ""]);
});

it("spoils it before a set-up that copies it", async () => {
  const { trial } = await open({ setup: ["cp src/cart.js built"], checks: ["grep -q 1 built"] });
  expect((await trial()).failure).toContain("grep");
});

it("remembers checks that stayed green", async () => {
  const { trial, doctor } = await open({ checks: ["cat test/cart.js"] });
  expect(await trial()).toMatchObject({ kind: "proven", failure: null });
  expect(await doctor()).toContain("stayed green");
});

it("counts a task's receipt, until the set-up changes", async () => {
  const { crew, doctor } = await open({ checks: ["true"] });
  await crew.add("Add");
  await crew.drain();
  expect(await doctor()).toBe("");
  await crew.api.call("updateproject", { id: "shop", setup: ["true"] });
  expect(await doctor()).toContain("never been seen to pass");
});
