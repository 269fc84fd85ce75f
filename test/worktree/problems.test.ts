import { execSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { addRemote, commit, git, makeRepo, writeFiles } from "../support/scratch.js";
import { open, read } from "./fixture.js";

const problemsOf = (repo, fields = {}, search = {}) => open(repo, fields).repository.problems(search);
const causesOf = async (...args) => (await problemsOf(...args)).map(({ cause }) => cause);
const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
const BRANCH = "$(git rev-parse --abbrev-ref HEAD)";

function withHook(name, script, repo = makeRepo()) {
  writeFiles(repo, { [`.git/hooks/${name}`]: `#!/bin/sh\necho >> '${repo}/../runs'\n${script}\n` });
  return repo;
}

describe("a branch's name", () => {
  it("is refused by git where a branch is in the way", async () => {
    const repo = makeRepo();
    for (const name of ["task", "crew"]) git(repo, "branch", name);
    expect(await problemsOf(repo)).toMatchObject([{ stops: "always", prefix: "feature/" }]);
    expect(await problemsOf(repo, { branch_prefix: "task-" })).toEqual([]);
  });

  it.each(["pre-commit", "commit-msg", "pre-push"])("is refused by %s, and trying it leaves no trace", async (hook) => {
    const repo = withHook(hook, `case ${BRANCH} in story/*) ;; *) echo 'Use story/NAME'; exit 1;; esac`);
    git(repo, "config", "core.hooksPath", "/dev/null");
    addRemote(repo);
    git(repo, "config", "--unset", "core.hooksPath");
    const state = () => [git(repo, "for-each-ref"), git(repo, "worktree", "list"), read(repo, ".git/config")];
    const before = state();
    expect(await problemsOf(repo)).toMatchObject([
      { prefix: "story/", cause: expect.stringContaining("Use story/NAME") },
    ]);
    expect(state()).toEqual(before);
  });

  it("is refused by a hook that no prefix satisfies, if that accepts the target", async () => {
    const repo = withHook("pre-commit", `[ ${BRANCH} = main ] || { echo 'The branch needs a ticket'; exit 1; }`);
    expect(await problemsOf(repo)).toMatchObject([{ prefix: undefined, fix: expect.stringContaining("Let the hook") }]);
  });

  it("is not blamed for a hook that refuses every name", async () => {
    expect(await problemsOf(withHook("pre-commit", `echo "Lint failed on ${BRANCH}"; exit 1`))).toEqual([]);
  });

  it("is tried only with cause, and once for all tasks", async () => {
    const [plain, reading] = [withHook("pre-commit", "true"), withHook("pre-commit", `[ ${BRANCH} != main ]`)];
    for (const repo of [plain, reading, reading]) await problemsOf(repo, {}, { taskId: randomUUID() });
    expect([existsSync(join(plain, "../runs")), read(reading, "../runs")]).toEqual([false, "\n"]);
  });
});

describe("a path out of the repository", () => {
  it("is found in each kind of manifest, if it leads somewhere from the user's checkout", async () => {
    const manifests = [
      { "package.json": '{"dependencies":{"a":"link:../lib","b":"file:../absent","c":"file:./in"}}' },
      { "web/package.json": '{"workspaces":["../../lib/*", "../in"]}' },
      { "Cargo.toml": '[dependencies]\na = { path = "../lib" }\n# b = { path = "../other" }' },
      { "pyproject.toml": 'dependencies = ["a @ {root:uri}/../lib"]' },
      { "requirements-dev.txt": "-e ../lib[fast]\n" },
      { "go.mod": "replace example.com/a => ../lib // for now\n" },
      { "go.work": "use (\n\t.\n\t../lib\n)\n" },
    ];
    for (const files of manifests) {
      const repo = makeRepo({ ...files, "in/a": "" });
      writeFiles(repo, { "../lib/a": "", "../other/a": "" });
      expect(await causesOf(repo, {}, { taskId: randomUUID() })).toEqual(like(/ names (\.\.\/)+lib, which is outside/));
    }
  });

  it("is found in a symlink, and the fix that is given mends it", async () => {
    const repo = makeRepo({ "go.mod": "" }, { name: "my shop" });
    writeFiles(repo, { "../lib/a": "found" });
    symlinkSync("../lib/a", join(repo, "link"));
    git(repo, "add", "link");
    git(repo, "commit", "-qm", "Link");
    const [{ fix }] = await problemsOf(repo);
    execSync(fix.replace(/^.*?: /, ""));
    expect(await problemsOf(repo, {}, { taskId: randomUUID() })).toEqual([]);
    expect(read((await open(repo).start()).path, "link")).toBe("found");
  });
});

describe("files that are dirty in a new checkout", () => {
  function unnormalised() {
    const repo = makeRepo({ "a.txt": "a\r\n", "b.auto": "b\r\n", "c.bin": "c\n", "empty.bin": "" });
    git(repo, "config", "filter.lfs.clean", "sed s/^/oid/");
    git(repo, "config", "filter.lfs.smudge", "cat");
    commit(repo, { ".gitattributes": "*.txt text\n*.auto text=auto eol=lf\n*.bin filter=lfs\n" });
    return repo;
  }

  it("are named, with the cause", async () => {
    expect(await causesOf(unnormalised())).toEqual(like(/\(a\.txt\).*CRLF/, /\(c\.bin\).*LFS/));
    const twins = makeRepo({ "a.c": "1", "A.c": "2" });
    expect(await causesOf(twins)).toEqual([]);
    git(twins, "config", "core.ignorecase", "true");
    expect(await causesOf(twins)).toEqual(like(/\(A\.c, a\.c\).*only in case/));
  });

  it.each([
    ["touch a.txt c.bin", ["new"]],
    ["touch a.txt c.bin; git add -A; git commit -qm Mine", ["new"]],
    ["printf 'z\\r\\n' > a.txt; git add --renormalize .", ["a.txt", "new"]],
    [
      "echo '*.c text' >> .gitattributes; git add --renormalize .",
      [".gitattributes", "a.txt", "b.auto", "c.bin", "new"],
    ],
  ])("land only if the task changes them: %s", async (script, paths) => {
    const { repo, start, land } = open(unnormalised());
    const task = await start();
    execSync(`echo 1 > new; ${script}`, { cwd: task.cwd, stdio: "pipe" });
    expect(await task.accept("Add")).toMatchObject({ kind: "committed", clean: true });
    expect(await land(task)).toMatchObject({ kind: "landed" });
    expect(git(repo, "diff", "--name-only", "main^", "main").split("\n")).toEqual(paths);
  });
});

describe("warnings", () => {
  it("name hooks that lead nowhere", async () => {
    const repo = makeRepo();
    withHook("pre-commit", `exec ${repo}/.worktrees/${randomUUID()}/.venv/bin/python`, repo);
    expect(await causesOf(repo)).toEqual(like(/pre-commit names a program in .*, a worktree that is gone/));
    git(repo, "config", "core.hooksPath", ".husky/_");
    expect(await causesOf(repo)).toEqual(like(/core\.hooksPath is \.husky\/_, which does not exist/));
    git(repo, "config", "core.hooksPath", "/dev/null");
    expect(await causesOf(repo)).toEqual([]);
  });

  it("name a set-up that installs into a shared Python, and no other", async () => {
    const repo = makeRepo();
    const shared = [
      "pip install -e .",
      "cd a && python3 -m pip install .",
      "/opt/venv/bin/pip install .",
      "uv pip install --system .",
    ];
    const own = [
      ".venv/bin/pip install .",
      ". .venv/bin/activate && pip install .",
      "uv pip install .",
      "poetry run pip install .",
    ];
    const warned = [];
    for (const line of [...shared, ...own]) if ((await causesOf(repo, { setup: [line] })).length > 0) warned.push(line);
    expect(warned).toEqual(shared);
  });

  it("name an editable install that leads back to the user's checkout", async () => {
    const repo = makeRepo();
    writeFiles(repo, {
      "../py/bin/python3": "#!/bin/sh",
      "../py/lib/python3.12/site-packages/_shop_editable.py": `FILES = {"shop": "${repo}/src/shop.py"}`,
    });
    const { repository } = open(repo, {}, { env: { PATH: `${join(repo, "../py/bin")}:${process.env.PATH}` } });
    expect(await repository.problems({})).toMatchObject([{ cause: expect.stringContaining("_shop_editable.py") }]);
  });

  it("tell a task of commits that it starts without", async () => {
    const { repo, start, host } = open();
    addRemote(repo);
    commit(repo, { mine: "" });
    await start();
    expect(host.warnings).toEqual(like(/^main has 1 unpushed commit\. Tasks start from origin\/main/));
  });
});
