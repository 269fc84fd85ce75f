import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { gitBarrier } from "../../src/landing/repository.js";
import { addRemote, commit, git, makeRepo, scratch, writeFiles } from "../support/scratch.js";
import { expectTidy, filesOf, open, read } from "./fixture.js";

describe("preparing a worktree", () => {
  it("makes one on the task's branch, out of the user's sight, and reuses it with its edits", async () => {
    const { repo, repository, start } = open();
    const task = await start();
    expect(task.path).toBe(join(repo, ".worktrees", task.id));
    expect(git(task.path, "branch", "--show-current")).toBe(`task/${task.id}`);
    expect(git(repo, "status", "--porcelain")).toBe("");
    writeFiles(task.path, { "draft.txt": "draft" });
    expect(read((await start(task.id)).path, "draft.txt")).toBe("draft");
    expect(await repository.list()).toEqual([
      { taskId: task.id, path: task.path, branch: task.branch, present: true, turn: [] },
    ]);
  });

  it("waits for a dirty checkout only for tracked files, a new worktree and a local landing", async () => {
    const { repo, repository, start } = open();
    writeFiles(repo, { "untracked.txt": "" });
    const begun = await start();
    writeFiles(repo, { "README.md": "edited" });
    expect(await repository.prepare("t2")).toEqual({ kind: "dirty", checkout: repo, paths: ["README.md"] });
    expect(await repository.list()).toHaveLength(1);
    await start(begun.id);
    expect(read((await open(repo, { allow_dirty: true }).start()).path, "README.md")).toBe("# Shop\n");
    addRemote(repo);
    expect(await open(repo).repository.dirtyCheckout()).toBeNull();
  });

  it("makes many at once while config.lock is held, and never writes the config", async () => {
    const repo = makeRepo();
    addRemote(repo);
    const config = read(repo, ".git/config");
    writeFiles(repo, { ".git/config.lock": "" });
    const tasks = await Promise.all(Array.from({ length: 16 }, () => open(repo).start()));
    expect(tasks.map(({ path }) => read(path, "README.md"))).toEqual(tasks.map(() => "# Shop\n"));
    const mixed = await Promise.all([
      ...tasks.map(({ id }) => open(repo).repository.cleanup(id)),
      ...["a", "b", "c", "d"].map((id) =>
        open(repo)
          .start(id)
          .then(() => open(repo).repository.cleanup(id)),
      ),
    ]);
    expect(mixed).toEqual(mixed.map(() => ({ kind: "removed", rescue: null })));
    expect(read(repo, ".git/config")).toBe(config);
    rmSync(join(repo, ".git/config.lock"));
    expectTidy(repo);
  });

  it("goes on from the branch when the folder was deleted, and leaves an unmounted worktree registered", async () => {
    const { repo, repository, build, start } = open();
    const own = join(scratch(), "own");
    git(repo, "worktree", "add", "-qb", "mine", own);
    renameSync(own, `${own}-unmounted`);
    const task = await build({ "a.txt": "a" });
    rmSync(task.path, { recursive: true });
    expect(await repository.status(task.id)).toMatchObject({ present: false, ahead: 1 });
    expect(read((await start(task.id)).path, "a.txt")).toBe("a");
    await repository.cleanup(task.id);
    renameSync(`${own}-unmounted`, own);
    expect(git(own, "branch", "--show-current")).toBe("mine");
  });

  it("goes on from the branch when the whole root was deleted, and keeps edits when only the registry was", async () => {
    const { repo, build, start } = open();
    const task = await build({ "a.txt": "a" });
    rmSync(join(repo, ".worktrees"), { recursive: true });
    expect(read((await start(task.id)).path, "a.txt")).toBe("a");
    writeFiles(task.path, { "b.txt": "b" });
    rmSync(join(repo, ".worktrees/.registry"), { recursive: true });
    await (await start(task.id)).accept("More");
    expect(filesOf(repo, task.branch)).toEqual(["README.md", "a.txt", "b.txt"]);
  });

  it("survives the user's git clean, and a move of the repository", async () => {
    const { repo, start } = open();
    const task = await start();
    writeFiles(task.path, { "draft.txt": "draft" });
    git(repo, "clean", "-fdxq");
    expect(git(repo, "status", "--porcelain", "--ignored")).toBe("!! .worktrees/");
    const moved = `${repo}-moved`;
    renameSync(repo, moved);
    await expect(open(repo).repository.prepare(task.id)).rejects.toThrow("set repo_path");
    expect(git((await open(moved).start(task.id)).path, "status", "--porcelain")).toBe("?? draft.txt");
  });

  it("goes on from a worktree's files in a new clone, and starts again in an unrelated repository", async () => {
    const fields = { worktree_root: scratch("root"), push: false };
    const { repo, build } = open(makeRepo(), fields);
    const task = await build({ "work.txt": "work" });
    const clone = join(scratch("clone"), "shop");
    git(repo, "clone", "-q", "--no-local", "--single-branch", repo, clone);
    const cloned = open(clone, fields);
    await cloned.land(await cloned.build({}, task.id));
    expect(filesOf(clone, "main")).toEqual(["README.md", "work.txt"]);

    const other = open(makeRepo({ "other.txt": "" }), fields);
    const reason = expect.stringContaining("Move that folder");
    expect(await other.repository.prepare(task.id)).toEqual({ kind: "failed", reason });
    renameSync(task.path, join(scratch("aside"), "old"));
    expect((await (await other.start(task.id)).head()).commit).toBe(git(other.repo, "rev-parse", "main"));

    const next = open(makeRepo(), { ...fields, id: "next" });
    expect(await next.repository.prepare(task.id)).toMatchObject({ reason: expect.stringContaining("in the way") });
    rmSync(task.path, { recursive: true });
    await next.start(task.id);
  });

  it("leaves alone a folder in its place that it did not make", async () => {
    const { repo, repository } = open();
    writeFiles(repo, { ".worktrees/t1/notes.txt": "mine" });
    expect(await repository.prepare("t1")).toMatchObject({
      kind: "failed",
      reason: expect.stringContaining("in the way"),
    });
    expect(await repository.cleanup("t1")).toEqual({ kind: "absent" });
    expect(read(repo, ".worktrees/t1/notes.txt")).toBe("mine");
  });

  it("refuses a root that is a checkout or holds tracked files, and a name that is no id", async () => {
    const repo = makeRepo({ "src/a.ts": "" });
    await expect(open(repo, { worktree_root: repo }).repository.prepare("t1")).rejects.toThrow("worktree_root");
    await expect(open(repo, { worktree_root: join(repo, "src") }).repository.prepare("t1")).rejects.toThrow(
      "holds files",
    );
    await expect(open(repo).repository.cleanup("../src")).rejects.toThrow("not a task's id");
    expect(git(repo, "status", "--porcelain", "--ignored")).toBe("");
  });

  it("names a required filter that is not installed, and undoes the worktree and its branch", async () => {
    const repo = makeRepo({ ".gitattributes": "*.bin filter=vault\n", "a.bin": "data" });
    git(repo, "config", "filter.vault.smudge", "no-such-vault-program");
    git(repo, "config", "filter.vault.required", "true");
    const prepared = await open(repo, { allow_dirty: true }).repository.prepare("t1");
    expect(prepared).toMatchObject({ kind: "failed", reason: expect.stringMatching(/filter vault.*Install/s) });
    git(repo, "config", "--remove-section", "filter.vault");
    expectTidy(repo);
  });

  it("asks for Git LFS where the repository uses it and git does not know it", async () => {
    const repo = makeRepo({ ".gitattributes": "*.bin filter=lfs\n" });
    expect((await open(repo).repository.prepare("t1")).reason).toContain("Install Git LFS");
    expectTidy(repo);
  });
});

describe("locks in a worktree", () => {
  it("clears one that a killed git left, and never the user's", async () => {
    const { repo, host, start } = open();
    const task = await start();
    const locks = [`worktrees/${task.id}/index.lock`, `refs/heads/${task.branch}.lock`, "index.lock"];
    writeFiles(join(repo, ".git"), Object.fromEntries(locks.map((lock) => [lock, ""])));
    await start(task.id);
    expect(locks.filter((lock) => existsSync(join(repo, ".git", lock)))).toEqual(["index.lock"]);
    expect(host.warnings.join()).toContain("index.lock");
  });

  it("leaves one whose git still runs, and reads beside it without touching the index", async () => {
    const { repo, repository, start } = open();
    const task = await start();
    const gitDir = join(repo, ".git/worktrees", task.id);
    const go = join(scratch(), "go");
    writeFiles(task.path, { "README.md": "edited\n" });
    const env = { ...process.env, GIT_EDITOR: `until [ -e ${go} ]; do sleep 0.05; done; echo Edit >` };
    const agent = spawn("git", ["commit", "-a"], { cwd: task.path, env, stdio: "ignore" });
    const ended = once(agent, "exit");
    await expect.poll(() => existsSync(join(gitDir, "COMMIT_EDITMSG"))).toBe(true);
    const { ino } = statSync(join(gitDir, "index"));
    expect(await repository.status(task.id)).toMatchObject({ uncommitted: ["README.md"], problems: [] });
    expect((await repository.inspect(task.id)).patch).toContain("+edited");
    expect(statSync(join(gitDir, "index")).ino).toBe(ino);
    const impatient = open(repo);
    await impatient.repository.target();
    impatient.host.timeoutMs = 200;
    expect((await impatient.repository.prepare(task.id)).reason).toContain("still at work");
    writeFiles(dirname(go), { go: "" });
    expect(await ended).toEqual([0, null]);
  });
});

describe("the barrier", () => {
  it("keeps git in a worktree without .git from reaching the user's checkout", async () => {
    const { repo, start } = open();
    const task = await start();
    writeFiles(repo, { "README.md": "the user's edit" });
    rmSync(join(task.path, ".git"));
    expect(() => git(task.path, "reset", "--hard")).toThrow("not-inside-a-crew-worktree");
    expect(read(repo, "README.md")).toBe("the user's edit");
  });

  it("does so through the environment too, and still lets git work from a subfolder", async () => {
    const { repo, start } = open();
    const cwd = join((await start()).path, "deep/er");
    mkdirSync(cwd, { recursive: true });
    const top = () =>
      execFileSync("git", ["rev-parse", "--show-cdup"], {
        cwd,
        env: { ...process.env, ...gitBarrier(cwd) },
        stdio: "pipe",
      });
    expect(`${top()}`).toBe("../../\n");
    rmSync(join(repo, ".worktrees/.git"), { recursive: true });
    rmSync(join(cwd, "../../.git"));
    expect(top).toThrow("not a git repository");
  });
});

describe("repositories as people have them", () => {
  const carry = async (repo, fields = {}) => {
    const { repository, build, land } = open(repo, fields);
    const task = await build({ "née [1] *.txt": "new" });
    const landed = await land(task);
    expect(landed.kind).toBe("landed");
    expect(await repository.cleanup(task.id)).toEqual({ kind: "removed", rescue: null });
    return { task, landed };
  };

  it("works in a subfolder of a path with spaces, accents and quotes, on any default branch", async () => {
    const repo = makeRepo({ "apps/ma boutique/a.txt": "a" }, { name: "l'été $HOME [x]", branch: "rel/été" });
    const { task, landed } = await carry(join(repo, "apps/ma boutique"));
    expect(task.cwd).toBe(join(task.path, "apps/ma boutique"));
    expect(landed.paths).toEqual(["apps/ma boutique/née [1] *.txt"]);
    expect(read(repo, landed.paths[0])).toBe("new");
    expectTidy(repo);
  });

  it("works in a bare repository", async () => {
    const bare = join(scratch(), "shop.git");
    git(scratch(), "clone", "-q", "--bare", makeRepo(undefined, { branch: "live" }), bare);
    expect((await carry(bare)).landed.commit).toBe(git(bare, "rev-parse", "live"));
    expectTidy(bare);
  });

  it("works in a shallow clone whose remote has moved on", async () => {
    const source = makeRepo();
    commit(source, { "b.txt": "b" });
    const remote = addRemote(source);
    const shallow = join(scratch(), "shallow");
    git(scratch(), "clone", "-q", "--depth=1", `file://${remote}`, shallow);
    commit(source, { "c.txt": "c" });
    git(source, "push", "-q");
    await carry(shallow);
    expect(filesOf(remote, "main")).toEqual(["README.md", "b.txt", "c.txt", "née [1] *.txt"]);
  });

  it("works from a linked worktree, and with a remote given as a relative path", async () => {
    const repo = makeRepo();
    const linked = join(dirname(repo), "linked");
    git(repo, "worktree", "add", "-qb", "next", linked);
    await carry(linked, { target_branch: "next" });
    expect(read(linked, "née [1] *.txt")).toBe("new");
    git(repo, "init", "-q", "--bare", "../origin.git");
    git(repo, "remote", "add", "origin", "../origin.git");
    git(repo, "push", "-qu", "origin", "main");
    expect((await carry(repo)).landed.commit).toBe(git(join(repo, "../origin.git"), "rev-parse", "main"));
  });

  it("keeps a sparse checkout's missing files", async () => {
    const repo = makeRepo({ "in/a.txt": "a", "out/b.txt": "b" });
    git(repo, "sparse-checkout", "set", "in");
    expect((await carry(repo)).landed.paths).toEqual(["née [1] *.txt"]);
  });

  it("leaves a begun task where it is when the root changes, and clears it away there", async () => {
    const repo = makeRepo();
    const begun = await open(repo).start();
    writeFiles(begun.path, { "draft.txt": "not committed" });
    const root = join(scratch(), "trees");
    const { repository, start } = open(repo, { worktree_root: root });
    expect(await repository.prepare(begun.id)).toMatchObject({ kind: "ready", worktree: { path: begun.path } });
    const later = await start();
    expect(later.path).toBe(join(root, later.id));
    expect((await repository.owners()).sort()).toEqual([begun.id, later.id].sort());

    const { removed, ...rest } = await repository.sweep((_id, work) => work().then(() => null));
    expect(rest).toEqual({ kept: [], foreign: [] });
    const { rescue } = removed.find(({ what }) => what === begun.path);
    expect(git(repo, "show", `${rescue}:draft.txt`)).toBe("not committed");
    expectTidy(repo);
    expectTidy(repo, root);
  });

  it("keeps apart projects that share a repository or a root", async () => {
    const root = join(scratch(), "trees");
    const repo = makeRepo({ "web/a": "", "api/a": "" });
    const projects = [
      open(join(repo, "web"), { id: "web", worktree_root: root }),
      open(join(repo, "api"), { id: "api", worktree_root: root }),
      open(join(repo, "api"), { id: "docs" }),
      open(makeRepo(), { id: "other", worktree_root: root }),
    ];
    const tasks = await Promise.all(projects.map(({ start }) => start()));
    for (const [at, { repository }] of projects.entries()) {
      expect((await repository.list()).map(({ taskId }) => taskId)).toEqual([tasks[at].id]);
      const report = await repository.sweep((_id, work) => work().then(() => null));
      expect(report).toEqual({ removed: [{ what: tasks[at].path, rescue: null }], kept: [], foreign: [] });
    }
    expectTidy(repo, root);
  });
});
