import type { KindTraits } from "./definition.js";
import { GATED_TRAITS } from "./gated-kinds.js";
import { SPEC_TRAITS } from "./spec-kinds.js";

/** The built-in kinds of step. `steps/kinds.ts` has the code for each. */
export const BUILT_IN_TRAITS = {
  triage: { does: "routes", role: "triager", identity: "sage", access: ["read"], prompt: "triage.md" },
  map: { role: "architect", identity: "mara", access: ["read"], prompt: "map.md" },
  build: { does: "writes", role: "developer", identity: "wren", access: ["write"], prompt: "build.md" },
  review: {
    does: "judges",
    role: "reviewer",
    identity: "cass",
    access: ["read"],
    prompt: "review.md",
    gives: "review",
    reworks: true,
  },
  revert: { does: "writes", role: null, identity: "wren", access: ["write"] },
  integrate: { does: "lands", role: null, identity: "wren", access: ["read"], reworks: true },
  publish: { does: "publishes", role: null, identity: "wren", access: ["read"] },
  capture: { does: "captures", role: null, identity: "hazel", access: ["none"] },
  reproduce: { role: "tester", identity: "hazel", access: ["none"], prompt: "reproduce.md" },
  qa: { does: "tests", role: "tester", identity: "hazel", access: ["none"], prompt: "qa.md" },
  ...SPEC_TRAITS,
  ...GATED_TRAITS,
} satisfies Record<string, KindTraits>;

export type BuiltInKind = keyof typeof BUILT_IN_TRAITS;
