import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { describeChange } from "../../src/step-kit/change.js";
import { identify } from "../../src/system/process-table.js";
import { discover } from "../../src/worktree/discover.js";
import { loadRepo } from "../../src/worktree/repo.js";
import { addRemote, commit, git, makeRepo, scratch, writeFiles } from "../support/scratch.js";
import { makeHost, open, read } from "../worktree/fixture.js";

afterEach(() => vi.unstubAllEnvs());

const gitIn = async (repo, host = makeHost()) => (await discover(repo, host)).git;

describe("running git", () => {
  it("reads a silent exit 1 as a failure", async () => {
    const repo = makeRepo();
    commit(repo, { "a.txt": "a" });
    writeFiles(repo, { "a.txt": "b", ".git/hooks/pre-commit": "#!/bin/sh\nexit 1\n" });
    const wrapped = await gitIn(repo);
    for (const args of [
      ["merge-base", "--is-ancestor", "HEAD", "HEAD^"],
      ["diff", "--quiet"],
      ["commit", "-qam", "x"],
    ]) {
      expect(await wrapped.run(args)).toMatchObject({ code: 1, stdout: "", stderr: "" });
      await expect(wrapped.text(args)).rejects.toThrow("exited with code 1");
    }
  });

  it("reads a killed git as a failure", async () => {
    const repo = makeRepo();
    writeFiles(repo, { ".git/hooks/pre-commit": "#!/bin/sh\nkill -9 $PPID\n" });
    await expect((await gitIn(repo)).text(["commit", "--allow-empty", "-m", "x"])).rejects.toThrow("was killed");
  });

  it("returns a large output whole", async () => {
    const content = "é long line\n".repeat(300_000);
    const wrapped = await gitIn(makeRepo({ big: content }));
    expect((await wrapped.run(["cat-file", "blob", "HEAD:big"])).stdout === content).toBe(true);
  });

  it("shows a huge file like a binary one, and cuts a huge patch, beyond which a reviewer still sees small files", async () => {
    const lines = (count) => "a line of twenty ch\n".repeat(count);
    const many = Object.fromEntries([..."bcdefghijk"].map((name) => [name, name + lines(100_000)]));
    const change = await (await open().build({ a: lines(150_000), ...many, z: "the last file\n" })).change();
    const { patch, paths } = change;
    expect([paths.length, patch.length < 17 * 2 ** 20]).toEqual([12, true]);
    expect(patch.slice(0, 300)).toContain("Binary files /dev/null and b/a differ");
    expect(patch.slice(-100)).toContain("The patch is cut");
    const shown = describeChange(change);
    expect(shown).toContain("+the last file");
    expect(shown.match(/(?<=^- )\w(?=: (cut|not shown))/gm).sort()).toEqual([..."abcdefghijk"]);
  });

  it("sees at once a changed setting, a packed branch, and a branch that has moved", async () => {
    const repo = makeRepo();
    const target = () => open(repo).repository.target();
    await target();
    const moved = commit(repo, { "a.txt": "" });
    git(repo, "pack-refs", "--all");
    expect(await target()).toEqual({ branch: "main", remote: null, commit: moved });
    git(repo, "branch", "-m", "main", "trunk");
    expect(await target()).toMatchObject({ branch: "trunk" });
    git(repo, "config", "mine.mark", "yes");
    expect((await discover(repo, makeHost())).config.get("mine.mark")).toBe("yes");
  });

  it("gives hooks the project's variables and git's own, and no stray key", async () => {
    vi.stubEnv("STRAY_API_KEY", "stray");

    vi.stubEnv("GIT_AUTHOR_NAME", "From the environment");
    vi.stubEnv("SSH_AUTH_SOCK", join(scratch(), "agent"));
    vi.stubEnv("GIT_CONFIG_COUNT", "1");
    vi.stubEnv("GIT_CONFIG_KEY_0", "credential.helper");
    vi.stubEnv("GIT_CONFIG_VALUE_0", "mine");
    const { repo, build } = open(undefined, {}, { env: { PROJECT_VALUE: "given" } });
    vi.stubEnv("GIT_DIR", scratch());
    const seen = join(scratch(), "env");
    writeFiles(repo, { ".git/hooks/pre-commit": `#!/bin/sh\n{ env; git config credential.helper; } > ${seen}\n` });
    const task = await build({ "a.txt": "a" });
    vi.unstubAllEnvs();
    expect(read(seen)).toMatch(/^PROJECT_VALUE=given$/m);
    expect(read(seen)).toMatch(/^SSH_AUTH_SOCK=.*^mine$/ms);
    expect(read(seen)).not.toMatch(/STRAY_API_KEY|GIT_WORK_TREE|ABBREVIATED_OPTIONS=true/);
    expect(git(task.path, "log", "-1", "--format=%an")).toBe("From the environment");
  });

  it("opens no editor", async () => {
    const repo = makeRepo();
    const opened = join(scratch(), "opened");
    git(repo, "config", "core.editor", `touch ${opened}`);
    await (await gitIn(repo)).text(["commit", "--amend"]);
    expect(existsSync(opened)).toBe(false);
  });

  it("ends a hook and its children when the host cancels", async () => {
    const repo = makeRepo();
    const pid = join(scratch(), "pid");
    writeFiles(repo, {
      ".git/hooks/pre-commit": `#!/bin/sh\nsleep 600 & echo $! > ${pid}.new; mv ${pid}.new ${pid}; wait\n`,
    });
    const stop = new AbortController();
    const running = (await gitIn(repo, makeHost({ signal: stop.signal }))).run(["commit", "--allow-empty", "-m", "x"]);
    await expect.poll(() => existsSync(pid)).toBe(true);
    stop.abort(new Error("Told to stop"));
    await expect(running).rejects.toThrow("Told to stop");
    expect(identify(Number(read(pid)))).toBeUndefined();
  });

  it("does not wait for what a hook leaves in the background", async () => {
    const repo = makeRepo();
    const pid = join(scratch(), "pid");
    writeFiles(repo, { ".git/hooks/post-commit": `#!/bin/sh\nsleep 600 & echo $! > ${pid}\n` });
    expect(await (await gitIn(repo)).run(["commit", "--allow-empty", "-m", "x"])).toMatchObject({ code: 0 });
    expect(identify(Number(read(pid)))).toBeUndefined();
  });

  it("commits as Crew for a user with no identity", async () => {
    const repo = makeRepo();
    vi.stubEnv("HOME", scratch());
    const { build, land } = open(repo);
    await land(await build({ "a.txt": "a" }));
    expect(git(repo, "log", "-1", "--format=%an <%ae> %cn")).toBe("Crew <crew@localhost> Crew");
  });
});

describe("describing a repository", () => {
  async function describeRepository(repo_path, host) {
    const { path, top, bare, target } = await loadRepo({ repo_path }, host);
    const { branch, upstream } = await target();
    return { path, top, bare, defaultBranch: branch, upstream };
  }
  it("finds the top, the default branch and its upstream from a linked subfolder", async () => {
    const repo = makeRepo({ "web/index.html": "" }, { branch: "prod" });
    const url = addRemote(repo);
    git(repo, "remote", "set-head", "origin", "prod");
    git(repo, "switch", "-qc", "main");
    const link = join(scratch(), "link");
    symlinkSync(join(repo, "web"), link);
    expect(await describeRepository(link, makeHost())).toEqual({
      path: join(repo, "web"),
      top: repo,
      bare: false,
      defaultBranch: "prod",
      upstream: { remote: "origin", branch: "prod", url },
    });
  });

  it("prefers a usual name to the branch that happens to be checked out", async () => {
    const repo = makeRepo(undefined, { branch: "master" });
    git(repo, "switch", "-qc", "feature");
    expect(await describeRepository(repo, makeHost())).toMatchObject({ defaultBranch: "master", upstream: null });
  });

  it("names the fix for a missing path, no repository, an empty one, and no git", async () => {
    const folder = scratch();
    await expect(describeRepository(join(folder, "gone"), makeHost())).rejects.toThrow(/no folder .*gone.*repo_path/);
    await expect(describeRepository(folder, makeHost())).rejects.toThrow(/not a git repository.*git init/s);
    mkdirSync(join(folder, "empty"));
    git(join(folder, "empty"), "init", "-q");
    await expect(describeRepository(join(folder, "empty"), makeHost())).rejects.toThrow("Make a first commit");
    vi.stubEnv("PATH", scratch());
    await expect(describeRepository(folder, makeHost())).rejects.toThrow("Install git");
  });

  it("names the fix for a missing target branch, and works once it exists", async () => {
    const { repo, repository } = open(undefined, { target_branch: "release" });
    await expect(repository.prepare("t1")).rejects.toThrow(/no branch release.*target_branch/);
    git(repo, "branch", "release");
    expect(await repository.target()).toEqual({
      branch: "release",
      remote: null,
      commit: git(repo, "rev-parse", "HEAD"),
    });
    await expect(open(repo, { push: true }).repository.target()).rejects.toThrow("set push to false");
  });
});
