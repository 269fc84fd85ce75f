import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { detectProject, detectStacks, slugFor } from "../../src/admin/detect-project.js";
import { makeCrew } from "../support/crew.js";
import { addRemote, commit, git, makeRepo, scratch, writeFiles } from "../support/scratch.js";

const manifest = (scripts, more) => JSON.stringify({ scripts, ...more });
const projects = async ({ api }) => (await api.call("listprojects", {})).projects;

describe("detection", () => {
  it.each([
    [{ "package.json": manifest({ test: 'echo "Error: no test specified" && exit 1' }) }, [], []],
    [
      { "package.json": manifest({ test: "jest", lint: "eslint --fix ." }), "package-lock.json": "" },
      ["npm ci"],
      ["npm test"],
    ],
    [
      { "package.json": manifest({ build: "tsc" }, { dependencies: { a: "1" } }) },
      ["npm install --no-package-lock"],
      ["npm run build"],
    ],
    [
      { "package.json": manifest({ lint: "x", test: "y" }), "pnpm-lock.yaml": "" },
      ["pnpm install --frozen-lockfile"],
      ["pnpm run lint", "pnpm test"],
    ],
    [
      { "package.json": manifest({ test: "y" }, { packageManager: "yarn@4.1.0" }), "yarn.lock": "" },
      ["yarn install --immutable"],
      ["yarn test"],
    ],
    [{ "package.json": "{ broken", Makefile: "all test: x\n" }, [], ["make test"]],
    [{ "Cargo.toml": "", Makefile: "test:\n" }, [], ["cargo test"]],
    [{ "go.mod": "" }, [], ["go vet ./...", "go test ./..."]],
    [{ "pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": "" }, ["uv sync --frozen"], ["uv run pytest"]],
    [{ "pytest.ini": "" }, [], ["python3 -m pytest"]],
    [{ Makefile: "test := 1\nunit-test:\n", "pyproject.toml": "" }, [], []],
  ])("reads %j", async (files, setup, checks) => {
    const stacks = await detectStacks({ has: (name) => name in files, read: async (name) => files[name] ?? "" });
    expect([stacks.flatMap((s) => s.setup), stacks.flatMap((s) => s.checks)]).toEqual([setup, checks]);
  });

  const venv = (wanted) => ["python3 -m venv .venv", `.venv/bin/python -m pip install ${wanted}`];
  const extras = '[project]\n[project.optional-dependencies]\ntyping = ["pytest"]\ntests = [\n  "pytest>=8",\n]\n';
  const groups = '[project]\n[dependency-groups]\ndev = ["ruff"]\ntests = ["pytest"]\n';
  it.each([
    [{ "pyproject.toml": groups, "uv.lock": "pytest" }, "uv venv", ["uv sync --frozen --group tests"]],
    [{ "pyproject.toml": extras, "uv.lock": "pytest" }, "uv", ["uv sync --frozen --extra tests"]],
    [{ "pyproject.toml": extras, "uv.lock": "pytest" }, "venv pytest", venv("-e '.[tests]'")],
    [{ "pyproject.toml": groups }, "uv", ["uv venv --allow-existing .venv", "uv pip install -e . --group tests"]],
    [{ "setup.py": "", "setup.cfg": "[options.extras_require]\ntest =\n  pytest\n" }, "venv", venv("-e '.[test]'")],
    [
      { "requirements.txt": "a", "requirements/dev.txt": "pytest" },
      "venv",
      venv("-r requirements.txt -r requirements/dev.txt"),
    ],
    [
      { "pyproject.toml": '[tool.poetry]\n[tool.poetry.group.test.dependencies]\npytest = "*"\n' },
      "poetry venv",
      [expect.stringMatching(/IN_PROJECT=true poetry install --with test$/)],
    ],
    [{ "pyproject.toml": extras, "poetry.lock": "" }, "", []],
  ])("gives each checkout of %j its own environment, with the tools %j", async (given, tools, setup) => {
    const files = { ".gitignore": ".venv/\n", ...given };
    const committed = { has: (name) => name in files, read: async (name) => files[name] ?? "" };
    const [stack] = await detectStacks(committed, async (tool) => tools.split(" ").includes(tool));
    expect(stack.setup).toEqual(setup);
  });

  it.each(["Cargo.toml", "go.work", "pyproject.toml", "settings.gradle"])(
    "puts worktrees beside a %s",
    async (name) => {
      const repo = makeRepo({ [name]: "" });
      expect(await detectProject(repo)).toMatchObject({ worktreeRoot: `${repo}.worktrees`, foundInParents: name });
    },
  );

  it("goes by what is committed, since a worktree has nothing else", async () => {
    const repo = makeRepo({ "web/package.json": manifest({ test: "x" }) });
    writeFiles(repo, { "web/package-lock.json": "{}" });
    const { stacks, worktreeRoot } = await detectProject(join(repo, "web"));
    expect(stacks).toEqual([{ name: "npm", setup: [], checks: ["npm test"] }]);
    expect(worktreeRoot).toBe(`${repo}.worktrees`);
  });

  it("makes a free, valid id of any folder's name", () => {
    const ids = ["/x/Café Shop!", "/x/店", "/x/shop.git"].map((path) => slugFor(path, ["shop", "shop-2"]));
    expect(ids).toEqual(["cafe-shop", "project", "shop-3"]);
  });
});

describe("crew project", () => {
  it("registers what it detects, says that it will push, and knows the repository again through a link", async () => {
    const repo = makeRepo({ "package.json": manifest({ test: "exit 1" }) }, { branch: "trunk" });
    addRemote(repo);
    const crew = await makeCrew({ repo, project: null });
    const added = await crew.run("project", "add", { cwd: repo });
    expect(added).toMatchObject({ code: 0, stderr: "" });
    expect(added.stdout).toContain("PUSH finished work to origin/trunk");
    expect(added.stdout).toContain("beside the repository");

    symlinkSync(repo, join(crew.stage, "link"));
    expect((await crew.run("project", "add", "link")).stdout).toContain("already registered, as shop");
    expect(await projects(crew)).toMatchObject([
      { id: "shop", target_branch: "trunk", checks: ["npm test"], worktree_root: `${repo}.worktrees` },
    ]);
  });

  it("tries the commands in a throwaway checkout, and registers nothing while they fail", async () => {
    const crew = await makeCrew({ project: null });
    addRemote(crew.repo);
    const flags = ["project", "add", crew.repo, "--try", "--no-push", "--id", "mine", "--check", "cat made"];
    const failed = await crew.run(...flags);
    expect(failed.code).toBe(1);
    expect(failed.stderr).toMatch(/`cat made` exited with code 1\. Nothing was registered/);
    expect(await projects(crew)).toEqual([]);

    expect((await crew.run(...flags, "--setup", "echo hi > made")).stdout).toContain("Nothing is pushed");
    expect(await projects(crew)).toMatchObject([{ id: "mine", push: false, setup: ["echo hi > made"] }]);
    expect(existsSync(join(crew.repo, "made"))).toBe(false);
    expect(git(crew.repo, "worktree", "list").split("\n")).toHaveLength(1);
  });

  it("chooses a prefix that git and the hooks accept, and says what tasks will not have", async () => {
    const crew = await makeCrew({ project: null });
    git(addRemote(crew.repo), "branch", "task");
    commit(crew.repo, { mine: "" });
    writeFiles(crew.repo, {
      ".git/hooks/pre-commit": '#!/bin/sh\ngit branch --show-current | grep -Eq "^(task|wip)/"',
    });
    const { stdout, stderr } = await crew.run("project", "add", crew.repo);
    expect(stdout).toMatch(/origin has a branch called task.*\n.*pre-commit hook refuses a branch called crew\//);
    expect(stderr).toMatch(/^warning: main has 1 unpushed commit\. Tasks start from origin\/main.*\n$/);
    expect(await projects(crew)).toMatchObject([{ branch_prefix: "wip/" }]);
  });

  it("refuses a folder that is no repository, and an empty one, with one line", async () => {
    const crew = await makeCrew({ project: null });
    const folder = scratch();
    expect((await crew.run("project", "add", folder)).stderr).toMatch(/^error: .* is not a git repository.*\n$/);
    git(folder, "init", "-q");
    expect((await crew.run("project", "add", folder)).stderr).toMatch(/^error: .*Make a first commit.*\n$/);
    expect([await projects(crew), readdirSync(folder)]).toEqual([[], [".git"]]);
  });

  it("sets a field, refuses a branch that is not there, and keeps unfinished tasks without --yes", async () => {
    const crew = await makeCrew();
    await crew.add("Open");
    await crew.run("project", "set", "shop", "checks", "make lint", "make test");
    expect((await crew.run("project", "set", "shop", "target_branch", "nope")).stderr).toContain("has no branch nope");
    expect((await crew.run("project", "remove", "shop")).stderr).toContain("1 of them unfinished. Add --yes");
    expect(await projects(crew)).toMatchObject([{ checks: ["make lint", "make test"], target_branch: null }]);
    await crew.run("project", "remove", "shop", "--yes");
    expect(await projects(crew)).toEqual([]);
  });
});
