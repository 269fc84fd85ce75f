import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { kebabName } from "../../api/facts.js";
import { digest } from "../../system/digest.js";
import { CrewError } from "../../system/errors.js";
import { writeFileAtomic } from "../../system/files.js";
import { normalizeLines } from "../../system/text.js";

const SPECS = "openspec/specs";
const CHANGES = "openspec/changes";
const DOCUMENTS = ["proposal.md", "design.md", "tasks.md", "design-confidence.json"];
const TICK = /^(\s*[-*] )\[[xX]\]/gm;

/** The hash of each file that exists, by its path. */
export type Fingerprints = Record<string, string>;
export const fingerprintsSchema = z.record(z.string(), z.string());

export function differing(a: Fingerprints, b: Fingerprints): string[] {
  return Object.keys({ ...a, ...b }).filter((path) => a[path] !== b[path]);
}

export function mainSpec(name: string): string {
  return `${SPECS}/${kebabName.parse(name)}/spec.md`;
}

/** The specifications among a change's documents. */
export function specNames(documents: Fingerprints): string[] {
  return Object.keys(documents).flatMap((path) => /\/specs\/([^/]+)\/spec\.md$/.exec(path)?.[1] ?? []);
}

/** One change's files under a repository's `openspec/`. Paths are from `root`, and none may lead through a link. */
export class OpenSpec {
  readonly folder: string;

  constructor(
    readonly root: string,
    readonly change: string,
  ) {
    this.folder = `${CHANGES}/${kebabName.parse(change)}`;
  }

  /** The specification as the change intends it. */
  intendedSpec(name: string): string {
    return `${this.folder}/specs/${kebabName.parse(name)}/spec.md`;
  }

  /** Where the change's documents go. `count` tells apart changes of one name that are archived on one day. */
  archiveFolder(day: string, count: number): string {
    return `${CHANGES}/archive/${day}-${this.change}${count > 1 ? `-${count}` : ""}`;
  }

  /** What the architect wrote. Ticking a task changes none of these. */
  documents(): Fingerprints {
    const specs = this.#specsIn(`${this.folder}/specs`);
    return this.fingerprints([...DOCUMENTS.map((name) => `${this.folder}/${name}`), ...specs]);
  }

  mainSpecs(): Fingerprints {
    return this.fingerprints(this.#specsIn(SPECS));
  }

  fingerprints(paths: readonly string[]): Fingerprints {
    const entries = paths.flatMap((path) => {
      const text = this.read(path);
      if (text === undefined) return [];
      const plain = normalizeLines(text).trimEnd();
      return [[path, digest(path.endsWith("/tasks.md") ? plain.replace(TICK, "$1[ ]") : plain)]];
    });
    return Object.fromEntries(entries);
  }

  openTasks(): string[] {
    const tasks = normalizeLines(this.read(`${this.folder}/tasks.md`) ?? "");
    return [...tasks.matchAll(/^[ \t]*[-*] \[ \] (.*)$/gm)].map(([, text = ""]) => text);
  }

  has(path: string): boolean {
    return existsSync(this.#place(path));
  }

  read(path: string): string | undefined {
    const file = this.#place(path);
    return statSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, "utf8") : undefined;
  }

  write(path: string, content: string): void {
    writeFileAtomic(this.#place(path), content, 0o644);
  }

  remove(path: string): void {
    rmSync(this.#place(path), { force: true });
  }

  move(from: string, to: string): void {
    mkdirSync(dirname(this.#place(to)), { recursive: true });
    renameSync(this.#place(from), this.#place(to));
  }

  #specsIn(folder: string): string[] {
    const entries = this.has(folder) ? readdirSync(this.#place(folder), { withFileTypes: true }) : [];
    return entries.filter((entry) => entry.isDirectory()).map(({ name }) => `${folder}/${name}/spec.md`);
  }

  #place(path: string): string {
    let place = this.root;
    for (const part of path.split("/")) {
      place = join(place, part);
      if (part !== ".." && !lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()) continue;
      throw new CrewError(`${path} could lead out of the repository, by way of ${place}. Put the real thing there.`);
    }
    return place;
  }
}
