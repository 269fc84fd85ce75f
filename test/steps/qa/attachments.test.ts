import { expect, it } from "vitest";
import { capturePlan } from "../../../src/browser/capture-plan.js";
import { chooseAttachments } from "../../../src/steps/qa/visual-verdict.js";
import { scratch, writeFiles } from "../../support/scratch.js";

it("shows every target on both devices when there are too many pictures to attach", () => {
  const evidence = scratch();
  const stems = capturePlan("/a, /b, /c, /d", "").flatMap(({ frames }) => frames.map(({ stem }) => stem));
  const composites = stems.map((stem) => {
    const files = { after: `${stem}.png`, sideBySide: `${stem}-sidebyside.png`, overlay: `${stem}-overlay.png` };
    writeFiles(evidence, Object.fromEntries(Object.values(files).map((name) => [name, name])));
    return { kind: "pair", stem, changedPixels: 9, ...files };
  });
  const attachments = chooseAttachments(evidence, composites);
  expect(attachments).toHaveLength(20);
  for (const stem of stems.filter((name) => name.endsWith("target"))) {
    expect(attachments).toContain(`${stem}-sidebyside.png`);
  }
});
