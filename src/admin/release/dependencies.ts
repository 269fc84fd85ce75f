import { constants, cpSync, existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import satisfies from "semver/functions/satisfies.js";
import { packagePath } from "../../system/package.js";
import { type Manifest, readManifest } from "./manifest.js";

/** The dependencies that the bundle loads when it runs. The rest are inside it. */
export function loadedDependencies(release: string, { dependencies, optionalDependencies }: Manifest) {
  const files = readdirSync(join(release, "dist"), { recursive: true, encoding: "utf8" });
  const code = files.filter((file) => file.endsWith(".js")).map((file) => join(release, "dist", file));
  const imports = /(?:^import .*|^\} from |import\(|require\(|createRequire\)\(\w+\)\()"((?:@[\w.-]+\/)?[\w.-]+)["/]/gm;
  const names = new Set(code.flatMap((file) => [...readFileSync(file, "utf8").matchAll(imports)].map((hit) => hit[1])));
  const loaded = (all: Record<string, string>) => Object.entries(all).filter(([name]) => names.has(name));
  return {
    required: Object.fromEntries(loaded(dependencies)),
    optional: Object.fromEntries(loaded(optionalDependencies)),
  };
}

/** Whether each of these is installed for the package in `folder`, at a version that fits. */
export function hasInstalled(folder: string, wanted: Record<string, string>): boolean {
  return Object.entries(wanted).every(([name, range]) => {
    const found = locate(folder, name);
    return found !== undefined && satisfies(readManifest(found).version, range);
  });
}

/**
 * Gives a release its own copy of what it loads, from the first of `donors`, or else this installation, whose copy
 * fits. That needs no network. Returns whether one did.
 */
export function copyDependencies(release: string, manifest: Manifest, donors: string[]): boolean {
  const { required, optional } = loadedDependencies(release, manifest);
  const donor = [...donors, packagePath()].find((folder) => hasInstalled(folder, required));
  if (donor) copyTree(donor, Object.keys({ ...required, ...optional }), release);
  return donor !== undefined;
}

/** Breadth first: a package goes to the top unless another version is there, as npm lays them out. */
function copyTree(donor: string, names: string[], release: string): void {
  const queue = names.map((name) => ({ name, from: donor, parent: release }));
  const placed = new Map<string, string>();
  for (const { name, from, parent } of queue) {
    const source = locate(from, name);
    if (!source) continue;
    const visible = lookupPaths(parent, name).find((path) => placed.has(path));
    if (visible && placed.get(visible) === source) continue;
    const target = join(visible ? parent : release, "node_modules", name);
    // What the package needs from its own node_modules is in the queue.
    const filter = (path: string) => relative(source, path) !== "node_modules";
    cpSync(source, target, { recursive: true, dereference: true, filter, mode: constants.COPYFILE_FICLONE });
    placed.set(target, source);
    const { dependencies, optionalDependencies } = readManifest(source);
    for (const next of Object.keys({ ...dependencies, ...optionalDependencies })) {
      queue.push({ name: next, from: source, parent: target });
    }
  }
}

function locate(from: string, name: string): string | undefined {
  const found = lookupPaths(from, name).find((path) => existsSync(join(path, "package.json")));
  return found && realpathSync(found);
}

/** Where Node looks for a package, nearest first. */
function lookupPaths(from: string, name: string): string[] {
  const here = join(from, "node_modules", name);
  return dirname(from) === from ? [here] : [here, ...lookupPaths(dirname(from), name)];
}
