import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { findExecutable } from "../../src/system/files.js";
import { describeWith } from "../support/needs.js";
import { addRemote, git, makeRepo, scratch, writeFiles } from "../support/scratch.js";
import { open, read } from "./fixture.js";

describeWith(findExecutable("git-lfs"), "Install git-lfs.", "Git LFS", () => {
  it("gives the task real files, and pushes pointers with their objects", async () => {
    const home = scratch();
    writeFiles(home, { ".gitconfig": read(process.env.HOME, ".gitconfig") });
    vi.stubEnv("HOME", home);
    git(home, "lfs", "install", "--skip-repo");
    const repo = makeRepo({ ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "old data" });
    const remote = addRemote(repo);
    const { build, land } = open(repo);
    const task = await build({ "new.bin": "new data" });
    expect(read(task.path, "old.bin")).toBe("old data");
    expect(await land(task)).toMatchObject({ kind: "landed", paths: ["new.bin"] });
    expect(git(remote, "show", "main:new.bin")).toContain("oid sha256:");
    const clone = join(scratch(), "clone");
    git(home, "clone", "-q", remote, clone);
    expect(read(clone, "new.bin")).toBe("new data");
  });
});
