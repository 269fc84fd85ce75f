// Each folder here is named for a released commit, and holds what scripts/record-release.mjs recorded from its build.
import { readdirSync } from "node:fs";
import { join } from "node:path";

export const CHECKOUT = join(import.meta.dirname, "../..");
export const RELEASES = readdirSync(import.meta.dirname).filter((name) => /^[0-9a-f]{7,}$/.test(name));
export const recorded = (release, ...file) => join(import.meta.dirname, release, ...file);
