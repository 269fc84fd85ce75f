import { ASSURANCE_RECEIPT } from "../api/lifecycle.js";
import type { KindTraits, Workflow } from "./definition.js";

const SPEC_TRAITS = {
  architect: { role: "architect", identity: "mara", access: ["read"], prompt: "spec-architect.md", gives: "design" },
  develop: {
    does: "writes",
    role: "developer",
    identity: "wren",
    access: ["write"],
    prompt: "spec-develop.md",
    reworks: true,
  },
  verify: { role: null, identity: "wren", access: ["read"], gives: "verification", reworks: true },
  certify: {
    does: "judges",
    role: "reviewer",
    identity: "cass",
    access: ["read"],
    prompt: "spec-review.md",
    gives: "acceptance",
    reworks: true,
  },
  archive: { role: null, identity: "mara", access: ["write"], gives: "archive", reworks: true },
} satisfies Record<string, KindTraits>;

export type SpecKind = keyof typeof SPEC_TRAITS;

/** In the order that a gated workflow must have them. */
export const GATED_TRAITS = {
  intake: { role: "triager", identity: "sage", access: ["none"], prompt: "gated-intake.md" },
  discovery: { role: "architect", identity: "mara", access: ["read"], prompt: "gated-discovery.md" },
  profile: { role: null, identity: "mara", access: ["none"] },
  planning: { role: "architect", identity: "mara", access: ["none"], prompt: "gated-planning.md" },
  gate: { role: null, identity: "cass", access: ["none"] },
  execute: { does: "writes", role: "developer", identity: "wren", access: ["write"], prompt: "gated-build.md" },
  assure: {
    does: "judges",
    role: "reviewer",
    identity: "cass",
    access: ["read"],
    prompt: "gated-review.md",
    gives: ASSURANCE_RECEIPT,
    reworks: true,
  },
  authorize: { role: null, identity: "cass", access: ["read"], gives: "authorization", reworks: true },
} satisfies Record<string, KindTraits>;

export function isGated({ steps }: Workflow): boolean {
  return steps.some(({ kind }) => Object.hasOwn(GATED_TRAITS, kind));
}

export type GatedKind = keyof typeof GATED_TRAITS;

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
