import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { z } from "zod";
import { projectSchema } from "../api/project.js";
import { ForgeError, type ForgeHost } from "../forge/forge.js";
import { findForge, openForge } from "../forge/open.js";
import { openRepository } from "../landing/repository.js";
import { childEnvironment } from "../system/environment.js";
import { CrewError, describeIssues } from "../system/errors.js";
import { findExecutable, isWritable } from "../system/files.js";
import { ProcessScope } from "../system/process-scope.js";
import { withTempFolder } from "../system/temp.js";
import { normalizeLines, parseJson } from "../system/text.js";
import type { Target } from "../worktree/contract.js";
import { type CommittedFiles, committedFiles, discover } from "../worktree/discover.js";
import { FOUND_IN_PARENTS, foundInParents, rootBeside } from "../worktree/root.js";
import { detectPytest, type HasTool, type Stack } from "./detect-python.js";
import { hostWithoutProject, runTool } from "./run-tool.js";

export interface Detected {
  /** The project's folder, with symlinks resolved, and the top of its repository. */
  path: string;
  top: string;
  target: Target;
  /** Where the target is pushed to. */
  remoteUrl: string | null;
  /** Tracked files with changes that would keep a task from starting. */
  uncommitted: string[];
  stacks: Stack[];
  /** A folder beside the repository, where worktrees inside it would confuse its tools. */
  worktreeRoot: string | null;
  /** The file that those tools would find from there. */
  foundInParents: string | undefined;
}

/** Looks at a repository, and changes nothing in it. */
export async function detectProject(
  given: string,
  choices: { target_branch?: string | null; push?: boolean | null } = {},
): Promise<Detected> {
  return withTempFolder(join(tmpdir(), "crew-detect-"), async (scratch) => {
    const host = hostWithoutProject(new ProcessScope(scratch));
    const layout = await discover(given, host);
    const { path, top } = layout;
    const project = projectSchema.safeParse({ ...choices, id: slugFor(path, []), repo_path: path });
    if (!project.success) throw new CrewError(`${describeIssues(project.error)}.`);
    const repository = openRepository(project.data, host);
    const target = await repository.target();
    const files = await committedFiles(layout, target.commit);
    const found = foundInParents(layout) ?? FOUND_IN_PARENTS.find(files.has);
    const beside = rootBeside(layout);
    return {
      path,
      top,
      target,
      remoteUrl: (target.remote && layout.config.get(`remote.${target.remote}.url`)) ?? null,
      uncommitted: (await repository.dirtyCheckout())?.paths ?? [],
      stacks: await detectStacks(files, hasTool),
      worktreeRoot: found && isWritable(beside) ? beside : null,
      foundInParents: found,
    };
  });
}

const hasTool: HasTool = async (tool) => {
  if (tool === "uv" || tool === "poetry") return findExecutable(tool) !== undefined;
  const python = findExecutable("python3");
  // Debian has `venv` without the `ensurepip` that it needs.
  const script = `import ${tool === "venv" ? "venv, ensurepip" : tool}`;
  return python !== undefined && (await runTool(python, ["-c", script], { env: childEnvironment() })).ok;
};

/** A project id from a folder's name, which none of `taken` has. */
export function slugFor(path: string, taken: readonly string[]): string {
  const plain = basename(path, ".git").normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const stem = (plain.match(/[a-z0-9]+/g) ?? ["project"]).join("-").slice(0, 70);
  let slug = stem;
  for (let count = 2; taken.includes(slug); count++) slug = `${stem}-${count}`;
  return slug;
}

/** `pr` if a forge protects the target, with the forge's name. `doubt` says why the forge could not be asked. */
export async function detectDelivery(
  { home, settings }: Pick<ForgeHost, "home" | "settings">,
  { remoteUrl, target }: Detected,
): Promise<{ delivery?: "pr"; forge?: string; doubt?: string }> {
  const forge_repo = remoteUrl && findForge(settings, remoteUrl)?.repository;
  if (!forge_repo) return {};
  try {
    const forge = await openForge({ home, settings, project: { id: forge_repo, env: [], forge_repo } }, remoteUrl);
    return (await forge.isProtected(target.branch)) ? { delivery: "pr", forge: forge.name } : {};
  } catch (error) {
    if (error instanceof ForgeError) return { doubt: error.message };
    throw error;
  }
}

const manifestSchema = z.object({
  packageManager: z.string().catch(""),
  scripts: z.record(z.string(), z.string()).catch({}),
  dependencies: z.record(z.string(), z.unknown()).catch({}),
  devDependencies: z.record(z.string(), z.unknown()).catch({}),
  workspaces: z.unknown().optional(),
});

/** Scripts that are no checks: npm's placeholder always fails, a watcher never ends, and a fixer changes the files. */
const NO_CHECK = /no test specified|--(watch|watchAll|fix|write)(\s|$)|^\s*$/;
export async function detectStacks(files: CommittedFiles, has: HasTool = async () => true): Promise<Stack[]> {
  const found: (Stack | false | undefined)[] = [
    files.has("package.json") && (await node(files)),
    files.has("Cargo.toml") && { name: "cargo", setup: [], checks: ["cargo test"] },
    files.has("go.mod") && { name: "go", setup: [], checks: ["go vet ./...", "go test ./..."] },
    await detectPytest(files, has),
  ];
  const stacks = found.flatMap((stack) => stack || []);
  // Beside another toolchain a Makefile mostly wraps it, and the tests would run twice.
  const fallback = stacks.some(({ checks }) => checks.length > 0) ? undefined : await make(files);
  return fallback ? [...stacks, fallback] : stacks;
}

async function node(files: CommittedFiles): Promise<Stack> {
  const given = parseJson(normalizeLines(await files.read("package.json")));
  const manifest = manifestSchema.safeParse(given).data ?? manifestSchema.parse({});
  const declared = /^(npm|pnpm|yarn)@/.exec(manifest.packageManager)?.[1];
  const name = declared ?? (files.has("pnpm-lock.yaml") ? "pnpm" : files.has("yarn.lock") ? "yarn" : "npm");
  const usable = (script: string) => !NO_CHECK.test(manifest.scripts[script] ?? "");
  const scripts = ["lint", "typecheck", usable("test") ? "test" : "build"].filter(usable);
  const checks = scripts.map((script) => (script === "test" ? `${name} test` : `${name} run ${script}`));
  const needed = Object.keys({ ...manifest.dependencies, ...manifest.devDependencies }).length > 0;
  const modernYarn = files.has(".yarnrc.yml") || /^yarn@(?!1\.)/.test(manifest.packageManager);
  const { locked, loose } = installers(name, files, modernYarn);
  return { name, setup: locked ? [locked] : needed || manifest.workspaces ? [loose] : [], checks };
}

/** The commands that install dependencies: `locked` from a committed lockfile, and `loose` without one. */
function installers(manager: string, files: CommittedFiles, modernYarn: boolean) {
  if (manager === "pnpm") {
    return { locked: files.has("pnpm-lock.yaml") && "pnpm install --frozen-lockfile", loose: "pnpm install" };
  }
  if (manager === "yarn") {
    const flag = modernYarn ? "--immutable" : "--frozen-lockfile";
    return { locked: files.has("yarn.lock") && `yarn install ${flag}`, loose: "yarn install" };
  }
  const hasLock = files.has("package-lock.json") || files.has("npm-shrinkwrap.json");
  return { locked: hasLock && "npm ci", loose: "npm install --no-package-lock" };
}

async function make(files: CommittedFiles): Promise<Stack | undefined> {
  const rules = await files.read(["GNUmakefile", "makefile"].find(files.has) ?? "Makefile");
  const target = ["check", "test"].find((name) =>
    new RegExp(`^([\\w-]+ +)*${name}( +[\\w-]+)* *:(?!:?=)`, "m").test(rules),
  );
  return target ? { name: "make", setup: [], checks: [`make ${target}`] } : undefined;
}
