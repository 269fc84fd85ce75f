import type { KindTraits } from "./definition.js";

export const SPEC_TRAITS = {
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
