import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { CrewError } from "../../system/errors.js";
import { isInside } from "../../system/files.js";
import { mustRun, runGit } from "../run-tool.js";
import { copyDependencies, hasInstalled } from "./dependencies.js";
import { type Manifest, readManifest } from "./manifest.js";

/** Long enough for a slow network. */
const INSTALL_MS = 30 * 60_000;

export interface Progress {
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
export async function stage(source: string, scratch: string, progress: Progress): Promise<Staged> {
  const [unpacked, folder] = [join(scratch, "source"), join(scratch, "release")];
  for (const path of [unpacked, folder]) mkdirSync(path, { recursive: true });
  const isTarball = statSync(source).isFile();
  const commit = !isTarball && existsSync(join(source, ".git")) ? await exportCommit(source, scratch, progress) : null;
  if (isTarball) await untar(source, unpacked, "--strip-components=1");
  const root = isTarball || commit ? unpacked : source;

  const manifest = readManifest(root);
  if (manifest.name !== "crew-dispatch") throw new CrewError(`It is the package ${manifest.name}, not Crew.`);
  if (commit) await build(source, root, manifest, progress);
  if (!existsSync(join(root, "dist", "crew.js"))) throw new CrewError("It has no dist/crew.js. Build it first.");
  for (const name of ["package.json", ...manifest.files]) {
    const path = join(root, name);
    if (!isInside(root, path) || !existsSync(path)) continue;
    cpSync(path, join(folder, name), { recursive: true, dereference: true });
  }
  const fingerprint = fingerprintOf(folder);
  if (!copyDependencies(folder, manifest, isTarball ? [] : [root])) {
    // Crew's own `prepare` script builds from source, which a release has none of.
    await npm(folder, ["install", "--omit=dev", "--ignore-scripts"], progress);
  }
  return { folder, version: manifest.version, commit, fingerprint };
}

async function exportCommit(checkout: string, scratch: string, { say }: Progress): Promise<string> {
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

async function build(checkout: string, root: string, manifest: Manifest, progress: Progress): Promise<void> {
  const modules = join(checkout, "node_modules");
  if (existsSync(modules) && hasInstalled(checkout, { ...manifest.dependencies, ...manifest.devDependencies })) {
    symlinkSync(modules, join(root, "node_modules"));
  } else await npm(root, ["ci", "--include=dev", "--ignore-scripts"], progress);
  const options = { cwd: root, timeoutMs: INSTALL_MS, signal: progress.signal };
  await mustRun("It does not build", process.execPath, ["scripts/build.mjs", "--no-types"], options);
}

function npm(cwd: string, args: string[], { say, signal }: Progress) {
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
