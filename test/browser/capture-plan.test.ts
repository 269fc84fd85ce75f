import { describe, expect, it } from "vitest";
import { capturePlan, describeTarget } from "../../src/browser/capture-plan.js";

describe("the capture plan", () => {
  it("numbers six frames for each target, and takes a page's top once", () => {
    const [first, second] = capturePlan("/cart #pay, /cart #back", "");
    expect(first.frames.map(({ stem }) => stem)).toEqual([
      "01-desktop1440x900-top",
      "02-desktop1440x900-target",
      "03-mobile390x844-target",
      "04-desktop1440x900-hover",
      "05-desktop1440x900-focus",
      "06-desktop1440x900-pressed",
    ]);
    expect(second.frames[0].stem).toBe("08-desktop1440x900-target");
  });

  it.each([
    ['`/a :is(b, i)`; "Yes, please", /c', ["/a :is(b, i)", '/ "Yes, please"', "/c"]],
    ["/1,/2,/2,/3,/4,/5", ["/1", "/2", "/3", "/4"]],
    ["none", ["/ Move the button"]],
    [undefined, ["/ Move the button"]],
  ])("reads the targets %s", (targets, expected) => {
    expect(capturePlan(targets, "Move the\nbutton").map(describeTarget)).toEqual(expected);
  });
});
