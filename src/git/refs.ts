import { readdirSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../system/digest.js";
import { stampOf } from "../system/files.js";
import type { Git } from "./git.js";

export const STASH = "refs/stash";

export interface Ref {
  name: string;
  id: string;
  /** The ref that it stands for, as `origin/HEAD` does. Otherwise empty. */
  symbolic: string;
}

/** Every ref that `git` sees, and every entry of the stash. `commonDir` is the folder that holds them. */
export async function readRefs(git: Git, commonDir: string): Promise<{ refs: Ref[]; stash: string[] }> {
  const state = refsStamp(commonDir);
  const lines = async (...args: string[]) =>
    (await (state ? git.recall(args, state) : git.text(args))).split("\n").filter(Boolean);
  const refs = (await lines("for-each-ref", "--format=%(refname) %(objectname) %(symref)")).map((line) => {
    const [name = "", id = "", symbolic = ""] = line.split(" ");
    return { name, id, symbolic };
  });
  return { refs, stash: refs.some(({ name }) => name === STASH) ? await lines("rev-list", "-g", STASH) : [] };
}

/** Differs whenever a ref has changed. Null if git changed them while they were looked at. */
export function refsStamp(commonDir: string): string | null {
  try {
    const loose = readdirSync(join(commonDir, "refs"), { recursive: true, encoding: "utf8" });
    const files = [...loose.map((name) => join("refs", name)), "packed-refs", "reftable/tables.list", `logs/${STASH}`];
    return digest([commonDir, files, stampOf(...files.map((name) => join(commonDir, name)))]);
  } catch {
    return null;
  }
}
