import { execFileSync } from "node:child_process";
import { existsSync, linkSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { fileTools } from "../../../src/agents/endpoint/file-tools.js";
import { PathGuard, PathRefused } from "../../../src/agents/endpoint/path-guard.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { WRITING } from "./support.js";

/** Two roots in a hidden folder, beside a folder that is neither's. */
function workspace(files = {}) {
  const base = scratch();
  const [cwd, second, outside] = [".worktrees/task", "second", "outside"].map((name) => join(base, name));
  writeFiles(cwd, { ".git/config": "secret", "home/token": "secret", "a.txt": "one\n", ...files });
  writeFiles(second, { "b.txt": "two\n" });
  writeFiles(outside, { file: "secret" });
  symlinkSync(outside, join(cwd, "out"));
  symlinkSync(join(outside, "file"), join(cwd, "out-file"));
  symlinkSync(join(outside, "new"), join(cwd, "dangling"));
  symlinkSync(".git", join(cwd, "meta"));
  const fence = new PathGuard({ cwd, roots: [cwd, second], hidden: [base, join(cwd, "home")], stateDir: scratch() });
  const tools = fileTools(fence, WRITING, new AbortController().signal);
  const use = async (name, input) => (await tools.find((tool) => tool.name === name).call(input)).text;
  return { cwd, second, outside, use, content: (name) => readFileSync(join(cwd, name), "utf8") };
}

describe("the fence", () => {
  it.each([
    "../../outside/file",
    "../task-2/file",
    "out/file",
    "out/new/deep/file",
    "out-file",
    "dangling",
    "dangling/file",
    ".git/config",
    ".GiT/hooks/pre-commit",
    ".g\u200Cit/config",
    "sub/.git",
    "meta/config",
    "home/token",
    ".worktrees/x",
    ".registry/x",
    ".crew/x",
    ".specrails/x",
  ])("refuses %s to every tool", async (path) => {
    const { use, outside } = workspace();
    const input = { path, content: "x", pattern: "secret", old_text: "secret", new_text: "x" };
    for (const name of ["read_file", "list_files", "search_files", "write_file", "edit_file"]) {
      await expect(use(name, input)).rejects.toThrow(PathRefused);
    }
    if (path.includes("/")) await expect(use("delete_file", input)).rejects.toThrow(PathRefused);
    expect(readdirSync(outside)).toEqual(["file"]);
    expect(readFileSync(join(outside, "file"), "utf8")).toBe("secret");
  });

  it("keeps what it refuses out of listings and searches", async () => {
    const { use } = workspace({ ".gitignore": "x" });
    const links = ["dangling", "meta", "out", "out-file"].map((name) => `${name} (link)`);
    expect((await use("list_files", { path: null })).split("\n")).toEqual([".gitignore", "a.txt", ...links]);
    expect(await use("search_files", { pattern: "secret" })).toBe("No matches.");
  });

  it("reaches a second root", async () => {
    const { use, second } = workspace();
    expect(await use("search_files", { pattern: "TWO", path: second, ignore_case: true })).toBe(
      `${second}/b.txt:1:two`,
    );
  });

  it("changes nothing outside by deleting a link or by writing to a hard link", async () => {
    const { use, cwd, outside } = workspace();
    linkSync(join(outside, "file"), join(cwd, "hard"));
    await use("write_file", { path: "hard", content: "changed" });
    await use("delete_file", { path: "out-file" });
    expect(existsSync(join(cwd, "out-file"))).toBe(false);
    expect(readFileSync(join(outside, "file"), "utf8")).toBe("secret");
  });
});

describe("the file tools", () => {
  it("edit to the letter, and keep a file's line ends, BOM and mode", async () => {
    const { use, content, cwd } = workspace({ "run.sh": "#!/bin/sh\nold\n", "dos.txt": "\uFEFFa\r\nb\r\n" });
    await use("edit_file", { path: "run.sh", old_text: "old", new_text: "echo $& $$" });
    await use("edit_file", { path: "dos.txt", old_text: "a\nb", new_text: "a\nx\nb" });
    expect(content("run.sh")).toBe("#!/bin/sh\necho $& $$\n");
    expect(statSync(join(cwd, "run.sh")).mode & 0o100).toBe(0o100);
    expect(content("dos.txt")).toBe("\uFEFFa\r\nx\r\nb\r\n");
  });

  it("refuse an edit that is ambiguous, matches nothing, or would damage another encoding", async () => {
    const { use, content } = workspace({ twice: "a a", latin: Buffer.from("a\xe9", "latin1") });
    const edit = { path: "twice", old_text: "a", new_text: "b" };
    await expect(use("edit_file", edit)).rejects.toThrow("2 times");
    await expect(use("edit_file", { ...edit, old_text: "z" })).rejects.toThrow("not in the file");
    await expect(use("edit_file", { ...edit, path: "latin" })).rejects.toThrow("not UTF-8");
    await use("edit_file", { ...edit, replace_all: true });
    expect(content("twice")).toBe("b b");
  });

  it("bound their output, and say how to go on", async () => {
    const { use } = workspace({ long: Array.from({ length: 9000 }, (_, at) => `line ${at + 1} of many`).join("\n") });
    const page = await use("read_file", { path: "long" });
    const next = page.match(/offset (\d+)/)[1];
    expect(page).toContain(`line ${next - 1} of many\n[Lines`);
    expect(await use("read_file", { path: "long", offset: next })).toMatch(new RegExp(`^line ${next} `));
    const found = await use("search_files", { pattern: "line" });
    expect(found).toMatch(/Narrow the request.\]$/);
    expect(Math.max(page.length, found.length)).toBeLessThanOrEqual(24_000);
  });

  it("hang neither on a pattern that backtracks nor on a pipe", async () => {
    const { use, cwd } = workspace({ slow: `${"a".repeat(80)}!` });
    execFileSync("mkfifo", [join(cwd, "pipe")]);
    await expect(use("read_file", { path: "pipe" })).rejects.toThrow("not a file");
    await expect(use("search_files", { pattern: "(a+)+$" })).rejects.toThrow("takes too long");
  });
});
