import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { describeWith } from "../support/needs.js";
import { git, makeRepo, scratch, writeFiles } from "../support/scratch.js";
import { open } from "./fixture.js";

const hasVenv = spawnSync("python3", ["-c", "import venv"]).status === 0;

/** The way that setuptools installs a package whose folder is not in a `src`. */
const finder = (repo) => `import sys, importlib.util
MAPPING = {'shop': '${repo}/src/shop'}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py') if name in MAPPING else None
sys.meta_path.append(Finder)
`;

function installed(filesFor, where = (repo) => join(repo, ".venv"), { checks = [], isOnPath = true } = {}) {
  const repo = makeRepo({
    "pyproject.toml": "",
    Makefile: "test:\n\tPYTHONPATH=. pytest\n",
    "src/shop/__init__.py": "TWO = 2",
    "src/extra.py": "",
    ".gitignore": ".venv\n__pycache__\n",
  });
  const venv = where(repo);
  execFileSync("python3", ["-m", "venv", "--without-pip", venv]);
  const site = join(venv, "lib", readdirSync(join(venv, "lib"))[0], "site-packages");
  writeFiles(site, { ...filesFor(repo), "dependency.py": "" });
  if (isOnPath) vi.stubEnv("PATH", `${venv}/bin:${process.env.PATH}`);
  onTestFinished(() => vi.unstubAllEnvs());
  const { repository, start } = open(repo, { checks });
  return async (code) => {
    const task = await start();
    writeFiles(task.cwd, { "src/shop/__init__.py": "TWO = 3" });
    git(task.cwd, "rm", "-q", "src/extra.py");
    const { commit } = await task.accept("Change it");
    return repository.withCleanCheckout(task.id, commit, ({ cwd }) =>
      repository.isolate(cwd, async (env) => {
        const { stdout, stderr } = spawnSync(join(venv, "bin/python"), ["-c", code], {
          cwd,
          env: { ...process.env, ...env },
        });
        return `${stdout}${stderr}`;
      }),
    );
  };
}

describeWith(hasVenv, "Install Python 3.", "a package that is installed as editable from the user's checkout", () => {
  const byPath = (repo) => ({ "shop.pth": `${repo}/src\n` });
  const byFinder = (repo) => ({
    "shop.pth": "import __editable___shop_finder\n",
    "__editable___shop_finder.py": finder(repo),
  });

  it.each([
    ["by its path", byPath, undefined],
    ["by its path, into an environment elsewhere", byPath, () => join(scratch(), "env")],
    ["by setuptools' finder", byFinder, undefined],
  ])("is imported from the checkout under test when installed %s", async (_how, files, where) => {
    const run = installed(files, where);
    expect(await run("import shop, dependency; print(shop.TWO)")).toEqual({ kind: "done", value: "3\n" });
  });

  it("is imported from there by an environment that is on no PATH", async () => {
    const run = installed(byPath, () => join(scratch(), "env"), { isOnPath: false });
    expect((await run("import shop; print(shop.TWO)")).value).toBe("3\n");
  });

  it.each([
    ["PYTHONPATH=. pytest", "a check has `PYTHONPATH=.`"],
    ["python3 -I -m pytest", "a check has `python3 -I`"],
    ["make test", "Makefile has `PYTHONPATH=.`"],
    ["PYTHONPATH=tests:$PYTHONPATH pytest", undefined],
  ])("stops the check `%s` only if that would escape the redirection", async (check, cause) => {
    const { reason } = await installed(byPath, undefined, { checks: [check] })("");
    expect(reason).toEqual(cause && expect.stringContaining(cause));
  });

  it("does not supply a module that the task has deleted", async () => {
    expect((await installed(byPath)("import extra")).value).toContain("No module named 'extra'");
  });

  it("stops the checks, with the cause and the fix, where Crew cannot redirect it", async () => {
    const run = installed((repo) => ({
      "shop.pth": "import _shop_editable_loader\n",
      "_shop_editable_loader.py": finder(repo),
    }));
    expect(await run("")).toEqual({
      kind: "leads_back",
      reason: expect.stringMatching(/_shop_editable_loader\.py makes.*crew project set shop setup/),
    });
  });
});
