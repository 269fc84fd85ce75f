import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { scratch } from "../support/scratch.js";
import { CHECKOUT, RELEASES, recorded } from "./releases.mjs";
import { losses, parseTable } from "./shapes.mjs";
import { SURFACES } from "./surfaces.mjs";

it.each(Object.keys(SURFACES))("keeps all that each release offered: %s", async (surface) => {
  const current = await SURFACES[surface](CHECKOUT, scratch());
  expect(RELEASES).not.toEqual([]);
  for (const release of RELEASES) {
    const released = parseTable(readFileSync(recorded(release, `${surface}.jsonl`), "utf8"));
    expect(losses(released, current), `Lost since ${release}`).toEqual([]);
  }
});
