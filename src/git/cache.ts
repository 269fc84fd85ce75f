import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../system/errors.js";

const MOST_ANSWERS = 200;
const LONGEST_ANSWER = 20_000;
const LARGEST_PACKED_REFS = 500_000;

export const isHash = (name: string) => /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(name);

/**
 * What can be known of one repository without starting git, which costs more than most commands' own work.
 * An answer is kept under a key that holds all that it depends on. Where a ref stands is never kept.
 */
export class GitCache {
  readonly #answers = new Map<string, string>();

  /** `refsDir` is the shared git dir, or null where refs are not kept in plain files. */
  constructor(readonly refsDir: string | null) {}

  recall(key: string): string | undefined {
    return this.#answers.get(key);
  }

  note(key: string, answer: string): void {
    if (answer.length > LONGEST_ANSWER) return;
    this.#answers.set(key, answer);
    const [oldest] = this.#answers.keys();
    if (oldest && this.#answers.size > MOST_ANSWERS) this.#answers.delete(oldest);
  }

  /** The hash that a branch's full name stands for now: null if there is no such branch, undefined if git must say. */
  readRef(ref: string): string | null | undefined {
    if (!this.refsDir || !/^refs\/(heads|remotes)\/[^~^:@\s]+$/.test(ref) || ref.includes("..")) return undefined;
    try {
      const loose = readFileSync(join(this.refsDir, ref), "latin1").trim();
      return isHash(loose) ? loose : undefined;
    } catch (error) {
      if (codeOf(error) !== "ENOENT") return undefined;
    }
    // In git's own order: it packs a ref before it deletes the ref's file.
    const file = join(this.refsDir, "packed-refs");
    const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    if (size > LARGEST_PACKED_REFS) return undefined;
    const packed = size > 0 ? readFileSync(file, "utf8") : "";
    const end = packed.indexOf(` ${ref}\n`);
    // Git may spell a name's accents otherwise than it was given.
    if (end < 0) return /^[ -~]+$/.test(ref) ? null : undefined;
    return packed.slice(packed.lastIndexOf("\n", end) + 1, end);
  }
}
