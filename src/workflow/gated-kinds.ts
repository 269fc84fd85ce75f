import { ASSURANCE_RECEIPT } from "../api/lifecycle.js";
import type { KindTraits, Workflow } from "./definition.js";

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
