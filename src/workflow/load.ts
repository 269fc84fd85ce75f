import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { parse } from "yaml";
import type { Home } from "../settings/home.js";
import { CrewError, messageOf } from "../system/errors.js";
import { stampOf } from "../system/files.js";
import { packagePath } from "../system/package.js";
import { readText } from "../system/text.js";
import { type Catalog, type KindTraits, resolveWorkflow, type WorkflowDefinition } from "./definition.js";
import { BUILT_IN_TRAITS } from "./kinds.js";

/** What a program adds to the shipped and the user's workflows. */
export interface CatalogAdditions {
  kinds?: Record<string, KindTraits>;
  workflows?: readonly WorkflowDefinition[];
}

/** A file's times may be this coarse, so they cannot tell apart two edits that are closer together. */
const COARSEST_MS = 1000;

/** A daemon asks for the catalog at every tick, and reading it would be most of the tick. */
let kept: { key: string; catalog: Catalog; sources: Map<string, string> } | undefined;

/** Reads the shipped files and the user's own. A file in the home replaces the shipped one of its name. */
export function loadCatalog(home: Home, additions: CatalogAdditions = {}, maxAttempts?: number): Catalog {
  if (additions.kinds || additions.workflows) return readCatalog(home, additions, maxAttempts, (path) => path);
  const key = `${maxAttempts} ${home.root}`;
  if (kept?.key === key && [...kept.sources].every(([path, stamp]) => settledStampOf(path) === stamp))
    return kept.catalog;
  const sources = new Map<string, string>();
  const catalog = readCatalog(home, additions, maxAttempts, (path) => {
    if (!sources.has(path)) sources.set(path, settledStampOf(path) ?? "too new");
    return path;
  });
  kept = { key, catalog, sources };
  return catalog;
}

/** Undefined for a path that cannot be examined, or that changed so recently that another edit could keep its stamp. */
function settledStampOf(path: string): string | undefined {
  const stamp = stampOf(path);
  try {
    const changedAt = statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0;
    return Date.now() - changedAt > COARSEST_MS ? stamp : undefined;
  } catch {
    return undefined;
  }
}

/** Every path goes through `watch` before it is looked at. */
function readCatalog(
  home: Home,
  additions: CatalogAdditions,
  maxAttempts: number | undefined,
  watch: (path: string) => string,
): Catalog {
  const texts = (folder: string) => {
    const files = filesByName([packagePath(folder), home.path(folder)].map(watch), [".md"]);
    return Object.fromEntries([...files].map(([name, path]) => [name, read(watch(path)).trim()]));
  };
  const identities = texts("identities");
  const resolveFrom = (value: unknown, source: string, folder: string) =>
    resolveWorkflow(value, {
      source,
      maxAttempts,
      kinds: { ...BUILT_IN_TRAITS, ...additions.kinds },
      identities: Object.keys(identities),
      readPrompt(file) {
        const places = [resolve(folder, file), home.path("workflows", file), packagePath("seed", "prompts", file)];
        const found = places.find((path) => existsSync(watch(path)));
        return found && read(found).trim();
      },
    });

  const files = filesByName([packagePath("seed", "workflows"), home.path("workflows")].map(watch), [".yaml", ".yml"]);
  const fromFiles = [...files].map(([name, path]) => {
    const workflow = resolveFrom(readYaml(watch(path)), path, dirname(path));
    if (workflow.name === name) return workflow;
    throw new CrewError(`${path} defines the workflow "${workflow.name}". Give the file and the workflow one name.`);
  });
  const fromCode = (additions.workflows ?? []).map((value) => ({
    ...resolveFrom(value, `"${value.name}"`, process.cwd()),
    fromCode: true,
  }));
  return { workflows: [...fromCode, ...fromFiles], identities, personas: texts("personas") };
}

function filesByName(folders: string[], extensions: string[]): Map<string, string> {
  const files = new Map<string, string>();
  for (const folder of folders.filter((path) => existsSync(path))) {
    for (const file of readdirSync(folder).sort()) {
      // Editors and macOS leave hidden files beside the real ones.
      if (file.startsWith(".") || !extensions.includes(extname(file))) continue;
      files.set(basename(file, extname(file)), join(folder, file));
    }
  }
  return files;
}

function read(path: string): string {
  try {
    return readText(path);
  } catch (error) {
    throw new CrewError(`Cannot read ${path}: ${messageOf(error)}. Mend it or remove it.`);
  }
}

function readYaml(path: string): unknown {
  const text = read(path);
  try {
    return parse(text, { logLevel: "error" });
  } catch (error) {
    const cause = messageOf(error).split("\n")[0]?.replace(/:$/, "");
    throw new CrewError(`${path} is not valid YAML: ${cause}. Mend it or remove it.`);
  }
}
