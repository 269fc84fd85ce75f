import { expect, it } from "vitest";
import { eventsNamed } from "../../src/api/events.js";

it("matches a note by its exact prefix, and never by its meaning", () => {
  const good = ["visual_verdict: PASS", "visual_verdict: PASS composites/a.png"];
  const bad = ["visual_verdict: pass", "visual_verdict: PASSABLE", " visual_verdict: PASS", "Not visual_verdict: PASS"];
  const events = [...good, ...bad].map((message) => ({ type: "note", message }));
  const found = eventsNamed([...events, { type: "landed", message: good[0] }], "visualPass");
  expect(found.map(({ message }) => message)).toEqual(good);
});
