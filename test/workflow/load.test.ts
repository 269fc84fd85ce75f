import { rmSync } from "node:fs";
import { expect, it } from "vitest";
import { openHome } from "../../src/settings/home.js";
import { loadCatalog } from "../../src/workflow/load.js";
import { scratch, writeFiles } from "../support/scratch.js";

function load(files) {
  const home = openHome(scratch());
  writeFiles(home.root, files);
  return loadCatalog(home);
}

it("ships the workflows, six identities and at least six personas", () => {
  const { workflows, identities, personas } = load({});
  const outline = Object.fromEntries(
    workflows.map((w) => [w.name, `${w.steps.map(({ name }) => name).join(" ")} < ${w.reworkTarget}`]),
  );
  expect(outline).toMatchObject({
    standard: "Triage Capture Map Build Review Integrate Publish QA < Build",
    bugfix: "Triage Capture Reproduce Map Build Review Integrate Publish QA < Build",
    chore: "Triage Capture Map Build Review Integrate Publish < Build",
    docs: "Triage Write Review Integrate < Write",
    playtest: "QA < null",
  });
  expect(workflows.find(({ name }) => name === "docs").steps.map(({ role }) => role)).toEqual([
    "triager",
    "writer",
    "reviewer",
    null,
  ]);
  expect(Object.keys(identities)).toEqual(["cass", "hazel", "mara", "sage", "tate", "wren"]);
  expect(Object.keys(personas).length).toBeGreaterThanOrEqual(6);
});

it("lets a file in the home replace the shipped one of its name", () => {
  const { workflows, identities } = load({
    "workflows/chore.yml": "schemaVersion: 1\nname: chore\nsteps: [{ name: Think, kind: map }]",
    "workflows/review.md": "Be kind.",
    "workflows/.chore.yaml.swp": "junk",
    "identities/cass.md": "\uFEFFYou are someone else.\r\n\r\n",
  });
  expect(workflows.filter(({ name }) => name === "chore")).toMatchObject([
    { steps: [{ name: "Think", identity: "mara" }] },
  ]);
  expect(workflows.find(({ name }) => name === "docs").steps[2].instructions).toBe("Be kind.");
  expect(identities.cass).toBe("You are someone else.");
});

it("reads the files again only once one has been edited, added or removed", async () => {
  const home = openHome(scratch("home"));
  const own = (step) => ({ "workflows/own.yml": `schemaVersion: 1\nname: own\nsteps: [{ name: ${step}, kind: map }]` });
  const find = (name) => loadCatalog(home).workflows.find((workflow) => workflow.name === name);
  const settled = () => expect.poll(() => new Set([loadCatalog(home), loadCatalog(home)]).size).toBe(1);
  for (const step of ["Think", "Thank", "Thunk"]) {
    writeFiles(home.root, own(step));
    expect(find("own").steps[0].name).toBe(step);
    if (step === "Thank") await settled();
  }
  await settled();
  writeFiles(home.root, { "workflows/review.md": "Be kind." });
  expect(find("docs").steps[2].instructions).toBe("Be kind.");
  await settled();
  rmSync(home.path("workflows/own.yml"));
  expect(find("own")).toBeUndefined();
});

it.each([
  ["steps: [", /not valid YAML/],
  ["steps: []", /steps: /],
  ["step: []", /Unrecognized key: "step"/],
  ["steps: [{ name: A, kind: dance }]", /"dance", which is none of .*build/],
  ["steps: [{ name: A, kind: constructor }]", /"constructor", which is none/],
  ["steps: [{ name: A, kind: map }, { name: A, kind: map }]", /appears twice/],
  ["steps: [{ name: A, kind: review }]", /reworkTarget must name a step/],
  ["reworkTarget: B\nsteps: [{ name: A, kind: build }]", /"B" is not a step/],
  ["steps: [{ name: A, kind: map, access: write }]", /only read/],
  ["steps: [{ name: A, kind: map, identity: zed }]", /identities\/zed.md/],
  ["steps: [{ name: A, kind: map, prompt: lost.md }]", /lost.md/],
  ["steps: [{ name: A, kind: map, requires: [review] }]", /no step before it gives/],
])("refuses %j, naming the file and the cause", (body, cause) => {
  const loading = () => load({ "workflows/mine.yaml": `schemaVersion: 1\nname: mine\n${body}` });
  expect(loading).toThrow(cause);
  expect(loading).toThrow(/^\S+mine\.yaml [^\n]+$/);
});
