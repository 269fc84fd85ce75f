import { execSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { addRemote, commit, git, makeRepo, scratch, writeFiles } from "../support/scratch.js";
import { expectTidy, filesOf, open, read } from "./fixture.js";

/** All of the user's that worktrees share. */
function sharedState(repo) {
  const hooks = readdirSync(join(repo, ".git/hooks")).map((name) => [name, read(repo, ".git/hooks", name)]);
  const refs = git(repo, "for-each-ref", "refs/heads", "refs/tags", "refs/remotes").replace(
    /.*heads\/task\/.*\n?/g,
    "",
  );
  return {
    hooks,
    refs: refs.trim(),
    config: read(repo, ".git/config"),
    stash: git(repo, "stash", "list", "--format=%H"),
  };
}

function usersRepo(files = { "a.txt": "start" }) {
  const repo = makeRepo(files);
  git(repo, "branch", "mine", git(repo, "commit-tree", "-p", "HEAD", "-m", "Mine", "HEAD^{tree}"));
  writeFiles(repo, { "a.txt": "my private idea" });
  git(repo, "stash", "-q");
  return repo;
}

const asAgent = (repository, task, script) =>
  repository.isolate(task.cwd, async (env) =>
    execSync(script, { cwd: task.cwd, env: { ...process.env, ...env }, stdio: "pipe" }).toString(),
  );

describe("a program in a worktree", () => {
  it("changes none of the user's config, hooks, stash, branches, tags or remote, and its commits are kept", async () => {
    const repo = usersRepo();
    const remote = addRemote(repo);
    const before = sharedState(repo);
    const { repository, start, land, host } = open(repo);
    const task = await start();
    await asAgent(
      repository,
      task,
      `git config user.name Bot; git config core.hooksPath /dev/null; git stash; git stash pop; git stash clear
       echo 'exit 1' > "$(git rev-parse --git-common-dir)/hooks/pre-commit"
       echo b > b.txt; git add b.txt; git commit -qm Work; git tag v9; git branch -D mine; git push origin HEAD:main
       git update-ref refs/heads/main HEAD; git gc -q --prune=now; git prune; git remote remove origin; true`,
    );
    expect(sharedState(repo)).toEqual(before);
    expect(git(remote, "log", "--format=%s")).toBe("Start the shop");
    expect(git(repo, "show", "stash:a.txt")).toBe("my private idea");
    expect(git(repo, "log", "-1", "--format=%s", task.branch)).toBe("Work");
    expect(host.warnings).toEqual([expect.stringContaining("changed its own copy of main, and yours stayed")]);
    await task.accept("Work");
    expect(await land(task)).toMatchObject({ kind: "landed", paths: ["b.txt"] });
    await repository.cleanup(task.id);
    expectTidy(repo);
  });

  it("cannot push from set-up or from a commit's hook", async () => {
    const repo = usersRepo();
    const remote = addRemote(repo);
    const push = (name) => `git push origin HEAD:refs/heads/${name}; true`;
    writeFiles(repo, { ".git/hooks/post-commit": `#!/bin/sh\n${push("hook")}`, ".git/hooks/pre-push": "#!/bin/sh" });
    const { build, land } = open(repo, { setup: [push("setup")] });
    expect(await land(await build({ b: "b" }))).toMatchObject({ kind: "landed" });
    expect([git(remote, "branch", "--format=%(refname)"), filesOf(remote, "main")]).toEqual([
      "refs/heads/main",
      ["a.txt", "b"],
    ]);
  });

  it("can clone its own repository, history and all", async () => {
    const { repository, build } = open();
    const clone = join(scratch(), "clone");
    await asAgent(repository, await build({ b: "b" }), `git clone -q . '${clone}'`);
    expect(git(clone, "log", "--format=%s")).toBe("Do the work\nStart the shop");
  });

  it("has its commit taken back although a killed git left the branch locked", async () => {
    const { repo, repository, start } = open();
    const task = await start();
    writeFiles(repo, { [`.git/refs/heads/${task.branch}.lock`]: "" });
    await asAgent(repository, task, "touch b; git add b; git commit -qm Work");
    expect(filesOf(repo, task.branch)).toContain("b");
  });

  it("has what it stashed, or committed on another branch, rescued", async () => {
    const { repo, repository, start } = open();
    const task = await start();
    await asAgent(
      repository,
      task,
      `echo one > README.md; git stash -q; echo two > README.md; git stash -q
       git switch -qc side; echo three > README.md; git commit -qam Side; git switch -q -`,
    );
    const [{ ref }] = await repository.rescued(task.id);
    expect([1, 2, 3].map((parent) => git(repo, "show", `${ref}^${parent}:README.md`))).toEqual(["three", "two", "one"]);
    expect(git(repo, "branch", "--list", "side")).toBe("");
  });

  it("cannot turn the hooks off for Crew's commit", async () => {
    const { repo, repository, start } = open();
    writeFiles(repo, { ".git/hooks/pre-commit": "#!/bin/sh\necho refused; exit 1" });
    const task = await start();
    await asAgent(
      repository,
      task,
      'git config core.hooksPath /dev/null; rm -r "$(git rev-parse --git-common-dir)/hooks"; echo b > b',
    );
    expect(await task.accept("Work")).toMatchObject({
      kind: "correctable",
      problem: expect.stringContaining("refused"),
    });
  });

  it("leaves no setting of the worktree's own behind for Crew's git", async () => {
    const repo = makeRepo();
    git(repo, "config", "extensions.worktreeConfig", "true");
    const { repository, start } = open(repo);
    const task = await start();
    await asAgent(
      repository,
      task,
      "touch b; git config --worktree user.name Bot; git config --worktree core.bare true",
    );
    expect(await task.accept("Work")).toMatchObject({ kind: "committed" });
    expect(git(repo, "log", "-1", "--format=%an", task.branch)).not.toBe("Bot");
  });

  it("is reported where it fast-forwards the user's checkout to its own commit", async () => {
    const { repo, repository, start } = open();
    const task = await start();
    await asAgent(
      repository,
      task,
      `touch b; git add b; git commit -qm Work; git -C '${repo}' merge -q $(git rev-parse HEAD)`,
    );
    expect((await task.accept("Work")).notes).toEqual([expect.stringContaining("has been put on main unchecked")]);
  });

  it("has its branch taken back after a crash, before the worktree is used or removed", async () => {
    const { repo, repository, start } = open();
    const task = await start();
    const gitDir = git(task.cwd, "rev-parse", "--absolute-git-dir");
    const copy = join(scratch(), "copy");
    const base = git(repo, "rev-parse", "main");
    await asAgent(repository, task, `echo b > b; git add b; git commit -qm Work; cp -a '${gitDir}' '${copy}'`);
    execSync(`rm -r '${gitDir}' '${task.path}' && mv '${copy}' '${gitDir}'`);
    git(repo, "update-ref", `refs/heads/${task.branch}`, base);
    const { rescue } = await repository.cleanup(task.id);
    expect(filesOf(repo, rescue)).toContain("b");
    expectTidy(repo);
  });

  it("is reported, and not undone, where it names the user's checkout", async () => {
    const repo = usersRepo();
    writeFiles(repo, { ".git/hooks/pre-push": "#!/bin/sh\nexit 1" });
    const [stash, mine, config] = [
      git(repo, "rev-parse", "stash"),
      git(repo, "rev-parse", "mine"),
      read(repo, ".git/config"),
    ];
    const { repository, start, host } = open(repo);
    const script = `cd '${repo}'; git config user.name Bot; git stash drop; git branch -D mine; rm .git/hooks/pre-push`;
    await asAgent(repository, await start(), script);
    const copies = host.warnings.flatMap((text) => /before is in (.*)\.$/.exec(text)?.[1] ?? []);
    expect(copies.map((file) => readFileSync(file, "utf8"))).toEqual([config, "#!/bin/sh\nexit 1"]);
    const kept = git(repo, "for-each-ref", "--format=%(objectname)", "refs/crew/kept").split("\n");
    expect(kept.sort()).toEqual([stash, mine].sort());
    expect([host.warnings.length, git(repo, "config", "user.name")]).toEqual([4, "Bot"]);
  });

  it("draws no report for what the user does every day", async () => {
    const repo = usersRepo();
    addRemote(repo);
    git(repo, "branch", "merged");
    const { repository, start, host } = open(repo);
    await repository.isolate((await start()).cwd, async () => {
      git(repo, "switch", "-qc", "feature");
      commit(repo, { "b.txt": "b" });
      git(repo, "push", "-qu", "origin", "feature");
      git(repo, "commit", "-q", "--amend", "-m", "Reworded");
      git(repo, "branch", "-d", "merged");
    });
    expect(host.warnings).toEqual([]);
  });
});

describe("hooks", () => {
  const HOOK = `printf '#!/bin/sh\\necho installed in "$PWD"; exit 1\\n' > "$h/pre-commit"; chmod +x "$h/pre-commit"`;
  it.each([
    ["into the hooks folder", `h=$(git rev-parse --git-path hooks); ${HOOK}`, false],
    ["into a hooks path that every checkout shares", `h=$(git rev-parse --git-path hooks); ${HOOK}`, true],
    ["by setting core.hooksPath", `h=.hooks; mkdir $h; git config core.hooksPath $h; ${HOOK}`, false],
  ])("that set-up installs %s run for the task alone", async (_how, setup, isShared) => {
    const repo = usersRepo();
    writeFiles(repo, { ".git/hooks/pre-commit": "#!/bin/sh\necho mine" });
    if (isShared) git(repo, "config", "core.hooksPath", join(repo, ".git/hooks"));
    const before = sharedState(repo);
    const { start, repository } = open(repo, { setup: [setup] });
    const task = await start();
    writeFiles(task.cwd, { "b.txt": "b" });
    expect((await task.accept("Work")).problem).toContain(`installed in ${task.path}`);
    await expect(asAgent(repository, task, "git add b.txt; git commit -m Work")).rejects.toThrow("installed in");
    expect(sharedState(repo)).toEqual(before);
  });

  it.each(["post-checkout", "pre-commit", "commit-msg", "pre-push"])(
    "may make repositories of their own (%s)",
    async (name) => {
      const repo = usersRepo();
      addRemote(repo);
      const fixture = scratch("fixture");
      const tests = `cd '${fixture}' && git init -q && git config user.email x@example.invalid && git commit -q --allow-empty -m Fixture`;
      writeFiles(repo, { [`.git/hooks/${name}`]: `#!/bin/sh\ngit config crew.touched yes; ${tests}` });
      const { config } = sharedState(repo);
      const { build, land } = open(repo);
      expect(await land(await build({ "b.txt": "b" }))).toMatchObject({ kind: "landed", paths: ["b.txt"] });
      expect([read(repo, ".git/config"), existsSync(join(fixture, ".git"))]).toEqual([config, true]);
    },
  );
});

it("shares a filter's keys with the worktree, as git-crypt needs", async () => {
  const repo = makeRepo();
  writeFiles(repo, { ".git/git-crypt/keys/default": "made up" });
  const filter = 'test -f "$(git rev-parse --git-dir)/git-crypt/keys/default" && tr a-z n-za-m';
  for (const [key, value] of Object.entries({ clean: filter, smudge: filter, required: "true" })) {
    git(repo, "config", `filter.crypt.${key}`, value);
  }
  commit(repo, { ".gitattributes": "*.key filter=crypt\n", "old.key": "hush" });
  const { build, land, repository } = open(repo);
  const task = await build({ "new.key": "quiet" });
  expect(read(task.cwd, "old.key")).toBe("hush");
  await land(task);
  await repository.cleanup(task.id);
  expect([git(repo, "cat-file", "blob", "main:new.key"), read(repo, ".git/git-crypt/keys/default")]).toEqual([
    "dhvrg",
    "made up",
  ]);
});
