import { it } from "vitest";
import { surviveFlood } from "./flood.js";

it("lands a task whose agent and check each print 300 MB, and keeps a bounded part of it", async () => {
  await surviveFlood(300_000_000);
}, 600_000);
