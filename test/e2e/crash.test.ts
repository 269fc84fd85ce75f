import { expect, it } from "vitest";
import { makeCrew } from "../support/crew.js";
import { CALLS, commitsOf, isCovered, makeRig, POINTS } from "./crash-rig.js";

it("has a scenario for every crash point in the source", () => {
  expect(CALLS.filter((argument) => !/^"[a-z:-]+"$/.test(argument))).toEqual([]);
  expect(POINTS).toContain("land:moved");
  expect(POINTS.filter((point) => !isCovered(point))).toEqual([]);
});

it("lands once when the worker is killed just before and just after it moves the target", async () => {
  const rig = makeRig("quick");
  const crew = await makeCrew(rig.options);
  await rig.run(crew, {
    add: (title) => crew.add(title, { workflow: "docs" }),
    verify: ({ id }) => expect(commitsOf(crew.repo, id)).toBe(1),
  });
});
