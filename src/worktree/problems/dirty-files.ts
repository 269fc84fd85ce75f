import { basename } from "node:path";
import { fieldsOf, type Git } from "../../git/git.js";
import { readFiles, type TreeFile, withIndexOf } from "../../git/tree.js";
import { listSome } from "../../system/text.js";
import type { Problem } from "../contract.js";
import { isOn } from "../discover.js";
import type { Repo } from "../repo.js";

/** The files that git shows as changed in a checkout which nobody has touched. */
export async function dirtyFiles(repo: Repo, commit: string, files: readonly TreeFile[]): Promise<Problem[]> {
  const attributes = files.filter(({ path }) => basename(path) === ".gitattributes");
  const rules = (await readFiles(repo.git, attributes)).flatMap(({ text }) => text.split("\n"));
  // With `text=auto`, git leaves a file that was committed with CRLF as it is.
  const converts = rules.some((rule) => /\s(text(\s|$)|eol=)/.test(rule) && !rule.includes("text=auto"));
  const usesLfs = rules.some((rule) => rule.includes("filter=lfs"));
  const [crlf = [], notInLfs = []] =
    converts || usesLfs
      ? await withIndexOf(repo, commit, async (git) => [
          converts ? await committedWithCrlf(git) : [],
          usesLfs ? await committedOutsideLfs(git, files) : [],
        ])
      : [];
  const renormalise = "Run `git add --renormalize .` and commit that.";
  const found: [string[], string, string][] = [
    [crlf, "They were committed with CRLF, against .gitattributes.", renormalise],
    [notInLfs, "They were committed outside Git LFS, against .gitattributes.", renormalise],
    [
      isOn(repo, "core.ignorecase") ? sameButForCase(files) : [],
      "Their names differ only in case, which this disk ignores.",
      "Rename or remove all but one of each, and commit that.",
    ],
  ];
  return found.flatMap(([paths, why, fix]) => {
    const cause = `Some files show as changed in every new checkout (${listSome(paths)}). ${why}`;
    return paths.length > 0 ? { kind: "dirty_files", cause, fix, stops: "if_red" } : [];
  });
}

async function committedWithCrlf(git: Git): Promise<string[]> {
  const listing = await git.fields([
    "ls-files",
    "--eol",
    "-z",
    "--",
    ":(attr:text)",
    ":(attr:eol=lf)",
    ":(attr:eol=crlf)",
  ]);
  return listing.flatMap((line) => /^i\/(?:crlf|mixed) +\S+ +attr\/text(?!=auto)[^\t]*\t(.*)/s.exec(line)?.[1] ?? []);
}

/** Git LFS leaves an empty file as it is. */
const EMPTY_BLOB = /^(e69de29bb2d1d643|473a0f4c3be8a936)/;

async function committedOutsideLfs(git: Git, files: readonly TreeFile[]): Promise<string[]> {
  const { stdout } = await git.run([
    ...["grep", "--cached", "--no-color", "-a", "-L", "-z", "-e", "^oid sha256:"],
    ...["--", ":(attr:filter=lfs)"],
  ]);
  const paths = new Set(fieldsOf(stdout));
  return files.filter(({ path, id }) => paths.has(path) && !EMPTY_BLOB.test(id)).map(({ path }) => path);
}

function sameButForCase(files: readonly TreeFile[]): string[] {
  const byName = new Map<string, TreeFile>();
  return files.flatMap((file) => {
    const twin = byName.get(file.path.toLowerCase());
    byName.set(file.path.toLowerCase(), file);
    return twin && twin.id !== file.id ? [twin.path, file.path] : [];
  });
}
