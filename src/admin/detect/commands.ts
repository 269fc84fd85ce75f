import { z } from "zod";
import { normalizeLines } from "../../system/text.js";
import type { CommittedFiles } from "../../worktree/discover.js";

/** A toolchain that a project uses, with the commands that suit it. */
export interface Stack {
  name: string;
  setup: string[];
  checks: string[];
}

const manifestSchema = z.object({
  packageManager: z.string().catch(""),
  scripts: z.record(z.string(), z.string()).catch({}),
  dependencies: z.record(z.string(), z.unknown()).catch({}),
  devDependencies: z.record(z.string(), z.unknown()).catch({}),
  workspaces: z.unknown().optional(),
});

/** npm's placeholder always fails, a watcher never ends, and a fixer changes what it should judge. */
const NO_CHECK = /no test specified|--(watch|watchAll|fix|write)(\s|$)|^\s*$/;
const PYTEST_CONFIGS = ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];

export async function detectStacks(files: CommittedFiles): Promise<Stack[]> {
  const found: (Stack | false | undefined)[] = [
    files.has("package.json") && (await node(files)),
    files.has("Cargo.toml") && { name: "cargo", setup: [], checks: ["cargo test"] },
    files.has("go.mod") && { name: "go", setup: [], checks: ["go vet ./...", "go test ./..."] },
    await pytest(files),
  ];
  const stacks = found.flatMap((stack) => stack || []);
  // Beside another toolchain a Makefile mostly wraps it, and the tests would run twice.
  const fallback = stacks.some(({ checks }) => checks.length > 0) ? undefined : await make(files);
  return fallback ? [...stacks, fallback] : stacks;
}

async function node(files: CommittedFiles): Promise<Stack> {
  const manifest = manifestSchema.parse(parseObject(await files.read("package.json")));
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

/** `loose` is for a project that commits no lockfile. */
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

async function pytest(files: CommittedFiles): Promise<Stack | undefined> {
  const configs = await Promise.all(PYTEST_CONFIGS.map((name) => files.read(name)));
  if (!files.has("pytest.ini") && !files.has("conftest.py") && !/\bpytest\b/.test(configs.join("\n"))) return undefined;
  if (files.has("uv.lock")) return { name: "pytest", setup: ["uv sync --frozen"], checks: ["uv run pytest"] };
  if (files.has("poetry.lock")) return { name: "pytest", setup: ["poetry install"], checks: ["poetry run pytest"] };
  return { name: "pytest", setup: [], checks: ["python3 -m pytest"] };
}

async function make(files: CommittedFiles): Promise<Stack | undefined> {
  const rules = await files.read(["GNUmakefile", "makefile"].find(files.has) ?? "Makefile");
  const target = ["check", "test"].find((name) =>
    new RegExp(`^([\\w-]+ +)*${name}( +[\\w-]+)* *:(?!:?=)`, "m").test(rules),
  );
  return target ? { name: "make", setup: [], checks: [`make ${target}`] } : undefined;
}

function parseObject(text: string): unknown {
  try {
    return { ...JSON.parse(normalizeLines(text)) };
  } catch {
    return {};
  }
}
