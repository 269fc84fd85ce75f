import { join } from "node:path";
import { expect, it } from "vitest";
import { makeCrew } from "../support/crew.js";
import { addRemote, git, writeFiles } from "../support/scratch.js";

const rule = (read) =>
  `#!/bin/sh\ncase $(${read}) in feature/*) ;; *) echo 'Begin branches with feature/'; exit 1;; esac\n`;
const NAME = "git symbolic-ref --short HEAD";

async function retryWithPrefix(crew, id) {
  await crew.api.call("updateproject", { id: "shop", branch_prefix: "feature/" });
  await crew.api.call("updatetask", { id, state: "todo" });
  await crew.drain();
}

it("parks before any call when a hook refuses the branch's name, and lands under another prefix", async () => {
  const crew = await makeCrew();
  writeFiles(crew.repo, { ".git/hooks/pre-commit": rule(NAME) });
  const id = await crew.add("Add");
  await crew.drain();
  expect((await crew.task(id)).park_reason).toMatch(/Begin branches with feature\/.*set shop branch_prefix feature\//);
  expect(["Triage", "Map", "Build"].map((step) => crew.calls(id, step))).toEqual([0, 0, 0]);
  await retryWithPrefix(crew, id);
  expect(await crew.status(id)).toBe("done");
});

it("parks at the first refusal by a hook that cannot be read, and renames the branch on a retry", async () => {
  const crew = await makeCrew();
  writeFiles(crew.repo, { "../name": `#!/bin/sh\n${NAME}`, ".git/hooks/pre-commit": rule(join(crew.repo, "../name")) });
  const id = await crew.add("Add");
  await crew.drain();
  expect([await crew.status(id), crew.calls(id, "Build")]).toEqual(["parked", 1]);
  await retryWithPrefix(crew, id);
  expect([await crew.status(id), git(crew.repo, "branch")]).toEqual(["done", "* main"]);
});

it("delivers a branch that the remote refused under the prefix that is set afterwards", async () => {
  const crew = await makeCrew({ project: { delivery: "branch" } });
  const remote = addRemote(crew.repo);
  writeFiles(remote, { "hooks/update": rule('echo "$1" | cut -d/ -f3-') });
  const id = await crew.add("Add");
  await crew.drain();
  expect((await crew.task(id)).park_reason).toContain("branch_prefix PREFIX");
  await retryWithPrefix(crew, id);
  expect(git(remote, "branch", "--list", "*/*")).toBe(`feature/${id}`);
});

async function withSibling(check) {
  const files = { "package.json": '{"dependencies":{"lib":"file:../lib"}}' };
  const crew = await makeCrew({ files, project: { checks: [check] } });
  writeFiles(crew.repo, { "../lib/a": "" });
  const id = await crew.add("Add");
  await crew.drain();
  return { crew, id };
}

it("waits before any call for a path out of the repository that the checks need, until a person retries", async () => {
  const { crew, id } = await withSibling("cat ../lib/a || cat *.txt");
  expect((await crew.sessions(id)).map(({ data }) => data.wait_reason)).toEqual([
    expect.stringMatching(/\.\.\/lib.*ln -s/),
  ]);
  expect(crew.calls(id, "Triage")).toBe(0);
  await crew.run("retry", id);
  await crew.drain();
  expect(await crew.status(id)).toBe("done");
});

it("goes on if the checks do not need that path", async () => {
  const { crew, id } = await withSibling("true");
  expect(await crew.status(id)).toBe("done");
});
