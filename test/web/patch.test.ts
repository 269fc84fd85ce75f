import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parsePatch } from "../../src/web/task/patch.js";
import { git, makeRepo, writeFiles } from "../support/scratch.js";

it("reads git's own patches, with awkward names and lines that look like headers", () => {
  const repo = makeRepo({ "a b/c.txt": "one\n-- two\nthree\n", "old.txt": "the same text\n", "gone.txt": "bye\n" });
  writeFiles(repo, { "a b/c.txt": "one\n++ two\ndiff --git a/x b/x\nthree\n", 'say "é".txt': "hi", "z.bin": "\0\0" });
  renameSync(join(repo, "old.txt"), join(repo, "new name.txt"));
  rmSync(join(repo, "gone.txt"));
  git(repo, "add", "-A");

  const files = parsePatch(git(repo, "-c", "core.quotePath=false", "diff", "--cached", "-M"));
  expect(files.map(({ path, remarks, added, removed }) => [path, remarks.join(), added, removed])).toEqual([
    ["a b/c.txt", "", 2, 1],
    ["gone.txt", "deleted", 0, 1],
    ["new name.txt", "renamed from old.txt", 0, 0],
    ['say "é".txt', "new", 1, 0],
    ["z.bin", "new,binary", 0, 0],
  ]);
  expect(files[0].lines.at(-1)).toEqual({ kind: "same", text: "three", before: 3, after: 4 });
});

it("shows a missing last line end and the cut of a long patch as notes, and counts neither", () => {
  const repo = makeRepo({ "a.txt": "one", "b.txt": "1\n" });
  writeFiles(repo, { "a.txt": "two", "b.txt": "2\n3\n4\n" });
  const whole = git(repo, "diff");

  for (const kept of [whole.slice(0, whole.indexOf("+4")), whole.trimEnd()]) {
    const [first, second] = parsePatch(`${kept}\n[The patch is cut here.]`);
    expect(first.lines.map(({ kind }) => kind)).toEqual(["note", "removed", "note", "added", "note"]);
    expect([first.added, first.removed]).toEqual([1, 1]);
    expect(second.lines.filter(({ kind }) => kind === "same")).toEqual([]);
    expect(second.lines.at(-1)).toEqual({ kind: "note", text: "[The patch is cut here.]" });
  }
});
