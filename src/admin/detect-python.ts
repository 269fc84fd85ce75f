// A set-up for pytest that gives each checkout an environment of its own, so that its checks import its own code.
import { normalizeLines } from "../system/text.js";
import type { CommittedFiles } from "../worktree/discover.js";

/** `venv` and `pytest` are modules of `python3`. */
export type HasTool = (tool: "uv" | "poetry" | "venv" | "pytest") => Promise<boolean>;

/** A toolchain that a project uses, with the commands that suit it. */
export interface Stack {
  name: string;
  setup: string[];
  checks: string[];
}

const TEST_NAMES = ["test", "tests", "testing", "dev", "develop", "development"];
const REQUIREMENTS = [
  ...["requirements.txt", "requirements/base.txt"],
  ...TEST_NAMES.flatMap((name) => [
    ...[`requirements-${name}.txt`, `requirements_${name}.txt`, `${name}-requirements.txt`, `${name}_requirements.txt`],
    ...[`requirements/${name}.txt`, `${name}/requirements.txt`],
  ]),
];
const PYTEST = /\bpytest\b/;

export async function detectPytest(files: CommittedFiles, hasTool: HasTool): Promise<Stack | undefined> {
  const read = async (name: string) => normalizeLines(await files.read(name)).replace(/^\s*#.*\n/gm, "");
  const [pyproject, cfg, script] = [await read("pyproject.toml"), await read("setup.cfg"), await read("setup.py")];
  const listed = await Promise.all(
    REQUIREMENTS.filter(files.has).map(async (name) => ({ name, text: await read(name) })),
  );
  const texts = [pyproject, cfg, script, await read("tox.ini"), ...listed.map(({ text }) => text)];
  const configured = ["pytest.ini", "conftest.py", "tests/conftest.py"].some(files.has);
  if (!configured && !PYTEST.test(texts.join("\n"))) return undefined;

  const tables = tablesOf(pyproject);
  const isProject = tables.has("project");
  const group = forTests(listsIn(tables.get("dependency-groups")));
  const extra = forTests([
    ...listsIn(tables.get("project.optional-dependencies")),
    ...listsIn(tablesOf(cfg).get("options.extras_require")),
    ...[...script.matchAll(/["']([\w-]+)["']: *\[([^\]]*)/g)].map(([, name = "", text = ""]) => ({ name, text })),
  ]);

  if (files.has("uv.lock") && (await hasTool("uv"))) {
    const flag = group ? (group === "dev" ? "" : ` --group ${group}`) : extra ? ` --extra ${extra}` : "";
    const isMissing = isProject && !PYTEST.test(await files.read("uv.lock"));
    const check = `uv run${isMissing ? " --with pytest" : ""} pytest`;
    return { name: "pytest", setup: [`uv sync --frozen${flag}`], checks: [check] };
  }
  const checks = [". .venv/bin/activate && python -m pytest"];
  // Otherwise whatever Python later writes in the folder would be committed.
  const hide = /^\/?\.venv\b/m.test(await files.read(".gitignore")) ? [] : ["echo '*' > .venv/.gitignore"];
  if ((files.has("poetry.lock") || tables.has("tool.poetry")) && (await hasTool("poetry"))) {
    const groups = [...tables].flatMap(([table, text]) =>
      (/^tool\.poetry\.group\.(.+)\.dependencies$/.exec(table) ?? []).slice(1).map((name) => ({ name, text })),
    );
    const wanted = forTests(groups) ?? group;
    const flag = wanted ? ` --with ${wanted}` : extra ? ` --extras ${extra}` : "";
    const install = `POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry install${flag}`;
    return { name: "pytest", setup: [install, ...hide], checks };
  }

  const isPackage = isProject || tables.has("build-system") || files.has("setup.py");
  const forPytest = listed.find(({ text }) => PYTEST.test(text));
  const lists = listed.filter((list) => list === forPytest || REQUIREMENTS.indexOf(list.name) < 2);
  const wanted = [
    ...(isPackage ? [extra && !group ? `-e '.[${extra}]'` : "-e ."] : []),
    ...lists.map(({ name }) => `-r ${name}`),
    ...(group ? [`--group ${group}`] : forPytest || (isPackage && extra) ? [] : ["pytest"]),
  ].join(" ");
  const plain = (await hasTool("pytest")) ? { name: "pytest", setup: [], checks: ["python3 -m pytest"] } : undefined;
  if (plain && wanted === "pytest") return plain;
  if (await hasTool("uv")) {
    return { name: "pytest", setup: ["uv venv --allow-existing .venv", `uv pip install ${wanted}`], checks };
  }
  if (!(await hasTool("venv"))) return plain ?? { name: "pytest", setup: [], checks: [] };
  const pip = ".venv/bin/python -m pip install";
  const upgrade = group ? [`${pip} 'pip>=25.1'`] : [];
  return { name: "pytest", setup: ["python3 -m venv .venv", ...hide, ...upgrade, `${pip} ${wanted}`], checks };
}

/** The text under each `[heading]` of a TOML or INI file. */
function tablesOf(text: string): Map<string, string> {
  const tables = text.split(/^(?=\[)/m).map((table) => /^\[+([^\]]*)\]+(.*)/s.exec(table));
  return new Map(tables.map((match) => [match?.[1]?.trim() ?? "", match?.[2] ?? ""]));
}

/** Each key of a table, with the text of its value. */
function listsIn(table = ""): { name: string; text: string }[] {
  const entries = table.split(/^(?=["']?[\w-]+["']? *=)/m).map((entry) => /^["']?([\w-]+)["']? *=(.*)/s.exec(entry));
  return entries.flatMap((match) => (match?.[1] ? { name: match[1], text: match[2] ?? "" } : []));
}

/** The list that has pytest. One that is named for tests comes first, since a type checker's may have it too. */
function forTests(lists: readonly { name: string; text: string }[]): string | undefined {
  const names = lists.filter(({ name, text }) => /^[\w-]+$/.test(name) && PYTEST.test(text)).map(({ name }) => name);
  return TEST_NAMES.find((name) => names.includes(name)) ?? names[0];
}
