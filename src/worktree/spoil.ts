// Checks that pass on a commit whose source is nonsense would pass on any change.
import { basename } from "node:path";
import picomatch from "picomatch";
import { nulSeparated } from "../git/git.js";
import { commitTree } from "../git/objects.js";
import { listTree, readFiles, withIndexOf } from "../git/tree.js";
import { describeCommand } from "../system/command.js";
import type { Spoiled } from "./contract.js";
import type { Repo } from "./repo.js";

/** No language reads this as a program. */
const NONSENSE = `)]} Crew spoiled this file, to see whether the checks notice. "'\n`;

const SOURCE =
  /\.([cm]?[jt]sx?|vue|svelte|astro|pyx?|rs|go|java|kt|scala|groovy|clj[sc]?|rb|php|cs|fs|swift|mm?|[ch](c|h|pp|xx)?|exs?|erl|hs|mli?|dart|lua|p[lm]|[rR]|jl|zig|nim|sh|bash)$/;

/** The tests, and the files that decide how checks run. */
const isSpared = picomatch(
  [
    "**/{test,tests,spec,specs,__tests__,__mocks__,testdata,fixtures,e2e,benches,scripts,ci,vendor,node_modules}/**",
    "**/{t,test,tests,check,checks}.*",
    "**/{test[-_]*,*[-_.]{test,tests,spec,test-d}.*,*{Test,Tests,Spec}.*}",
    "**/{.*,.*/**,*.{config,conf,setup}.*,*.{json,jsonc,toml,yaml,yml,lock,cfg,ini,xml,gradle,kts,mk,cmake}}",
    "**/{conftest.py,setup.py,noxfile.py,manage.py,build.rs,mix.exs,Package.swift,build.zig,go.{mod,sum,work}}",
    "**/{*[mM]akefile,CMakeLists.txt,[jJ]ustfile,Gemfile,Rakefile,Pipfile,gradlew,mvnw,[gG]{ulp,runt}file.*,*requirements*}",
    "**/{README,LICEN[CS]E}*",
  ],
  { dot: true },
);

/** Makes a commit, on no branch, that is `commit` with the project's source spoiled. Null if it has no source. */
export async function spoilSource(repo: Repo, commit: string): Promise<Spoiled | null> {
  const { git, prefix, project } = repo;
  const files = (await listTree(git, commit))
    .filter(({ path, mode }) => mode.startsWith("100") && path.startsWith(prefix))
    .map((file) => ({ ...file, name: file.path.slice(prefix.length) }));
  const runners = await readFiles(
    git,
    files.filter(({ name }) => /^(package\.json|\w*[mM]akefile|[jJ]ustfile)$/.test(name)),
  );
  // A script that a command starts, as in `node verify.js`, is part of the checks.
  const lines = [...[...project.setup, ...project.checks].map(describeCommand), ...runners.map(({ text }) => text)];
  const starts = /(?:(?:^|[;&|"\t])\s*\.\/|\b(?:node|tsx|sh|bash|python3?|ruby|perl) +(?:\.\/)?)([\w./-]+)/gm;
  const started = new Set([...lines.join("\n").matchAll(starts)].map(([, name]) => name));
  const others = files.filter(({ name }) => !isSpared(name) && (!started.has(name) || /^(src|lib)\//.test(name)));
  const code = others.filter(({ path }) => SOURCE.test(basename(path)));
  const chosen = code.length > 0 ? code : others;
  if (chosen.length === 0) return null;

  const blob = await git.text(["hash-object", "-w", "--stdin"], { input: NONSENSE });
  const tree = await withIndexOf(repo, commit, async (scratch) => {
    const input = nulSeparated(chosen.map(({ mode, path }) => `${mode} ${blob}\t${path}`));
    await scratch.text(["update-index", "-z", "--index-info"], { input });
    return scratch.text(["write-tree"]);
  });
  const spoiled = await commitTree(git, { tree, parents: [commit], message: "Spoil the source" });
  return { commit: spoiled, paths: chosen.map(({ name }) => name) };
}
