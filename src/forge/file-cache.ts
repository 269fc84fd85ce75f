import { existsSync, readdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import type { z } from "zod";
import type { Home } from "../settings/home.js";
import { digest } from "../system/digest.js";
import { unlessItThrows } from "../system/errors.js";
import { readJsonFile, writeFileAtomic } from "../system/files.js";

const KEPT_MS = 7 * 86_400_000;

/** What the processes of one home remember of a forge. Losing any of it costs requests, and nothing else. */
export class FileCache<T> {
  constructor(
    private readonly home: Home,
    private readonly topic: string,
    private readonly schema: z.ZodType<T>,
  ) {}

  read(key: unknown): T | undefined {
    const [file, now] = [this.#file(key), new Date()];
    return unlessItThrows(() => {
      utimesSync(file, now, now);
      return readJsonFile(file, this.schema);
    });
  }

  write(key: unknown, value: T): void {
    writeFileAtomic(this.#file(key), JSON.stringify(value));
  }

  forget(key: unknown): void {
    rmSync(this.#file(key), { force: true });
  }

  #file(key: unknown): string {
    return join(folderOf(this.home), `${this.topic}-${digest(key).slice(0, 32)}.json`);
  }
}

/** Removes what nothing has read for a week. */
export function forgetUnused(home: Home): void {
  const folder = folderOf(home);
  for (const name of existsSync(folder) ? readdirSync(folder) : []) {
    const stats = statSync(join(folder, name), { throwIfNoEntry: false });
    if (stats && Date.now() - stats.mtimeMs > KEPT_MS) rmSync(join(folder, name), { force: true });
  }
}

function folderOf(home: Home): string {
  return home.path("run", "forge");
}
