import { createHash } from "node:crypto";
import {
  constants,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import satisfies from "semver/functions/satisfies.js";
import { z } from "zod";
import { CrewError, messageOf } from "../../system/errors.js";
import { isInside } from "../../system/files.js";
import { packagePath } from "../../system/package.js";
import { readText } from "../../system/text.js";
import { mustRun, runGit } from "../run-tool.js";

/** Long enough for a slow network. */
const INSTALL_MS = 30 * 60_000;

export interface DeployOptions {
  say(message: string): void;
  signal?: AbortSignal;
}

export interface Staged {
  folder: string;
  version: string;
  commit: string | null;
  fingerprint: string;
}

/** Makes a whole release in `scratch` from a checkout's last commit, a tarball or an installed package. */
export async function stage(source: string, scratch: string, options: DeployOptions): Promise<Staged> {
  const [unpacked, folder] = [join(scratch, "source"), join(scratch, "release")];
  for (const path of [unpacked, folder]) mkdirSync(path, { recursive: true });
  const isTarball = statSync(source).isFile();
  const commit = !isTarball && existsSync(join(source, ".git")) ? await exportCommit(source, scratch, options) : null;
  if (isTarball) await untar(source, unpacked, "--strip-components=1");
  const root = isTarball || commit ? unpacked : source;

  const manifest = readManifest(root);
  if (manifest.name !== "crew-dispatch") throw new CrewError(`It is the package ${manifest.name}, not Crew.`);
  if (commit) await build(source, root, manifest, options);
  if (!existsSync(join(root, "dist", "crew.js"))) throw new CrewError("It has no dist/crew.js. Build it first.");
  for (const name of ["package.json", ...manifest.files]) {
    const path = join(root, name);
    if (!isInside(root, path) || !existsSync(path)) continue;
    cpSync(path, join(folder, name), { recursive: true, dereference: true });
  }
  const fingerprint = fingerprintOf(folder);
  if (!copyDependencies(folder, manifest, isTarball ? [] : [root])) {
    // Crew's own `prepare` script builds from source, which a release has none of.
    await npm(folder, ["install", "--omit=dev", "--ignore-scripts"], options);
  }
  return { folder, version: manifest.version, commit, fingerprint };
}

async function exportCommit(checkout: string, scratch: string, { say }: DeployOptions): Promise<string> {
  async function git(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await runGit(checkout, args);
    if (code !== 0) throw new CrewError(`git ${args[0]} failed: ${stderr.trim()}`);
    return stdout.trim();
  }
  const commit = await git("rev-parse", "--verify", "HEAD^{commit}");
  if (await git("status", "--porcelain")) say(`${checkout} has uncommitted changes, which are left out.`);
  const archive = join(scratch, "source.tar");
  await git("archive", "--format=tar", `--output=${archive}`, commit);
  await untar(archive, join(scratch, "source"));
  return commit;
}

function untar(archive: string, folder: string, ...flags: string[]) {
  return mustRun("It cannot be unpacked", "tar", ["-xf", archive, "--no-same-owner", ...flags], { cwd: folder });
}

async function build(checkout: string, root: string, manifest: Manifest, options: DeployOptions): Promise<void> {
  const modules = join(checkout, "node_modules");
  if (existsSync(modules) && hasInstalled(checkout, { ...manifest.dependencies, ...manifest.devDependencies })) {
    symlinkSync(modules, join(root, "node_modules"));
  } else await npm(root, ["ci", "--include=dev", "--ignore-scripts"], options);
  const limits = { timeoutMs: INSTALL_MS, signal: options.signal };
  await mustRun("It does not build", process.execPath, ["scripts/build.mjs", "--no-types"], { cwd: root, ...limits });
}

function npm(cwd: string, args: string[], { say, signal }: DeployOptions) {
  say(`Running npm ${args.join(" ")}. That can take a few minutes.`);
  const options = { cwd, timeoutMs: INSTALL_MS, signal };
  return mustRun(`npm ${args[0]} failed`, "npm", [...args, "--no-audit", "--no-fund"], options);
}

function fingerprintOf(folder: string): string {
  const hash = createHash("sha256");
  for (const name of readdirSync(folder, { recursive: true, encoding: "utf8" }).sort()) {
    // Compiled code follows from the source, and differs from one build to the next.
    if (name.startsWith(join("dist", "compiled"))) continue;
    if (statSync(join(folder, name)).isFile()) hash.update(`\0${name}\0`).update(readFileSync(join(folder, name)));
  }
  return hash.digest("hex");
}

const ranges = z.record(z.string(), z.string()).default({});

const manifestSchema = z.object({
  name: z.string(),
  // It becomes a folder's name.
  version: z.string().regex(/^\d[\w.+-]*$/),
  files: z.array(z.string()).default([]),
  dependencies: ranges,
  devDependencies: ranges,
  optionalDependencies: ranges,
});

type Manifest = z.output<typeof manifestSchema>;

export function readManifest(folder: string): Manifest {
  const file = join(folder, "package.json");
  try {
    return manifestSchema.parse(JSON.parse(readText(file)));
  } catch (error) {
    throw new CrewError(`It has no sound package.json (${messageOf(error).replace(/\s+/g, " ")}).`);
  }
}

/** The dependencies that the bundle loads when it runs. The rest are inside it. */
export function loadedDependencies(release: string, { dependencies, optionalDependencies }: Manifest) {
  const files = readdirSync(join(release, "dist"), { recursive: true, encoding: "utf8" });
  const code = files.filter((file) => file.endsWith(".js")).map((file) => join(release, "dist", file));
  const imports = /(?:^import .*|^\} from |import\(|require\(|createRequire\)\(\w+\)\()"((?:@[\w.-]+\/)?[\w.-]+)["/]/gm;
  const names = new Set(code.flatMap((file) => [...readFileSync(file, "utf8").matchAll(imports)].map((hit) => hit[1])));
  const loaded = (all: Record<string, string>) =>
    Object.fromEntries(Object.entries(all).filter(([name]) => names.has(name)));
  return { required: loaded(dependencies), optional: loaded(optionalDependencies) };
}

/** Whether each of these is installed for the package in `folder`, at a version that fits. */
function hasInstalled(folder: string, wanted: Record<string, string>): boolean {
  return Object.entries(wanted).every(([name, range]) => {
    const found = locate(folder, name);
    return found !== undefined && satisfies(readManifest(found).version, range);
  });
}

/**
 * Copies the packages that a release loads from the first of `sources`, or else this installation, that has fitting
 * versions. That needs no network. Returns false if none has them.
 */
function copyDependencies(release: string, manifest: Manifest, sources: string[]): boolean {
  const { required, optional } = loadedDependencies(release, manifest);
  const donor = [...sources, packagePath()].find((folder) => hasInstalled(folder, required));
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
