import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { describeWithRegistry, makeNpmCrew, makePackage } from "../registry/registry.js";
import { addShort, lastPublish, parkedFor, retry, runShort } from "../steps/publish/fixture.js";
import { commit, git, makeRepo, scratch } from "../support/scratch.js";

const subjects = (repo) => git(repo, "log", "--format=%s", "main").split("\n");
const asks = (level) => `echo "$TITLE" > "$TITLE.txt"; echo "release: ${level}"; pass`;

describeWithRegistry("publishing to npm", () => {
  it("lands the version that Build asks for, and publishes exactly that commit", async () => {
    const pack = await makePackage();
    await pack.seed("1.0.0");
    const scripts = '"scripts": {"prepublishOnly": "echo built > built.js"}';
    const manifest = (v) =>
      `{\r\n\t"name": "${pack.name}",\r\n\t"about": "a \\u2014 b", "version" : "${v}",${scripts}}`;
    const lock = (v) => `{"version":"${v}","packages":{"":{"version":"${v}"},"node_modules/a":{"version":"1.0.0"}}}\n`;
    const log = join(scratch(), "log");
    const crew = await makeNpmCrew(pack, {
      files: { "package.json": manifest("1.0.0"), "package-lock.json": lock("1.0.0") },
      project: {
        deploy_slug: pack.name,
        env: ["NPM_TOKEN"],
        checks: [`grep -o '"1\\.[0-9.]*"' package.json >> ${log}`],
        post_deploy: `echo "$CREW_VERSION $CREW_COMMIT" >> ${log}`,
      },
      env: { NPM_TOKEN: pack.token },
      agent: { Build: asks("minor") },
    });
    crew.login(`\${NPM_TOKEN}`);
    const id = await crew.add("feature");
    await crew.tick();

    const tip = git(crew.repo, "rev-parse", "main");
    const { dist } = (await pack.packument()).versions["1.1.0"];
    expect(await crew.status(id)).toBe("done");
    expect((await lastPublish(crew, id)).receipts.at(-1)).toMatchObject({
      ...{ kind: "publish", subject: tip, outcome: "passed" },
      detail: { version: "1.1.0", integrity: dist.integrity },
    });
    expect(subjects(crew.repo)).toEqual([`Release ${pack.name}@1.1.0`, "feature", "Start the shop"]);
    expect(readFileSync(join(crew.repo, "package.json"), "utf8")).toBe(manifest("1.1.0"));
    expect(readFileSync(join(crew.repo, "package-lock.json"), "utf8")).toBe(lock("1.1.0"));
    expect(["package.json", "feature.txt", "built.js"].map(await pack.unpack("1.1.0"))).toEqual([
      manifest("1.1.0"),
      "feature\n",
      "built\n",
    ]);
    expect(readFileSync(log, "utf8")).toBe(`"1.0.0"\n"1.1.0"\n1.1.0 ${tip}\n`);
    expect(git(crew.repo, "for-each-ref", "--format=%(refname)")).toBe("refs/heads/main");
    expect(existsSync(join(crew.repo, ".worktrees", id))).toBe(false);

    const undo = await crew.add("Undo", { workflow: "revert", reverts: id });
    await crew.tick();
    expect((await lastPublish(crew, undo)).notes).toContain(`Published ${pack.name}@1.1.1`);
    expect((await pack.unpack("1.1.1"))("feature.txt")).toBeUndefined();
  });

  it("publishes a workspace's scoped prerelease to its own registry, under its own tag", async () => {
    const [pack, elsewhere] = [await makePackage("@shop/"), await makePackage()];
    await pack.seed("1.0.0");
    elsewhere.onRead = () => ({ status: 403 });
    const lock = (v) => `{"version": "9.0.0", "packages": {"": {"version": "9.0.0"}, "libs/é": {"version": "${v}"}}}`;
    const repo = makeRepo({
      "package.json": '{"private": true, "version": "9.0.0", "workspaces": ["libs/*"]}',
      "package-lock.json": lock("2.0.0-beta.0"),
      "libs/é/package.json": JSON.stringify({
        ...{ name: pack.name, version: "2.0.0-beta.0" },
        publishConfig: { registry: pack.url },
      }),
    });
    const crew = await makeNpmCrew(pack, { repo, project: { repo_path: join(repo, "libs/é") } });
    crew.login(pack.token, elsewhere.url);
    await runShort(crew);
    await runShort(crew);
    expect((await pack.packument())["dist-tags"]).toEqual({ latest: "1.0.0", beta: "2.0.0-beta.1" });
    expect(subjects(repo).filter((subject) => subject.startsWith("Release"))).toHaveLength(1);
    expect(git(repo, "show", "main:package-lock.json")).toBe(lock("2.0.0-beta.1"));
    expect(elsewhere.uploads).toEqual([]);
  });

  it("makes one release of tasks that landed together, at the greatest level that any asks for", async () => {
    const pack = await makePackage();
    await pack.seed("1.0.0");
    const crew = await makeNpmCrew(pack, { agent: { Build: asks("$TITLE") } });
    const ids = [await addShort(crew, "patch"), await addShort(crew, "major")];
    const publishing = async (id) => (await lastPublish(crew, id)) !== undefined;
    pack.onRead = async () => {
      while (!(await publishing(ids[0])) || !(await publishing(ids[1]))) await new Promise((go) => setTimeout(go, 50));
    };
    await crew.drain();

    const sessions = await Promise.all(ids.map((id) => lastPublish(crew, id)));
    expect(await pack.versions()).toEqual(["1.0.0", "2.0.0"]);
    expect(["patch.txt", "major.txt"].map(await pack.unpack("2.0.0"))).toEqual(["patch\n", "major\n"]);
    expect(sessions.filter(({ skipped }) => skipped).map(({ notes }) => notes)).toEqual([
      `${pack.name}@2.0.0 is published, and already carries this task.`,
    ]);
  });

  it("parks on a refused token, and publishes the same version from the mended tip", async () => {
    const pack = await makePackage();
    await pack.seed("1.4.0");
    const crew = await makeNpmCrew(pack);
    crew.login("a-token-that-expired");
    const id = await runShort(crew);
    expect(await parkedFor(crew, id)).toMatch(/did not accept .*@1\.4\.1: E401.*~\/\.npmrc/);

    crew.login();
    commit(crew.repo, { "mended.txt": "yes" });
    await retry(crew, id);
    expect(await crew.status(id)).toBe("done");
    expect(subjects(crew.repo).filter((subject) => subject.startsWith("Release"))).toHaveLength(1);
    expect((await pack.unpack("1.4.1"))("mended.txt")).toBe("yes");
  });

  it("lands no version that fails a check, that set-up rides on, or that a person has not approved", async () => {
    const pack = await makePackage();
    await pack.seed("1.0.0");
    const crew = await makeNpmCrew(pack, { project: { checks: ["grep -q 1.0.0 package.json"] } });
    const set = (fields) => crew.api.call("updateproject", { id: "shop", ...fields });
    const id = await runShort(crew);
    expect(await parkedFor(crew, id)).toMatch(/@1\.0\.1 was not published: .*grep.* exited with code 1/);

    await set({ checks: [], setup: "echo >> package.json" });
    await retry(crew, id);
    expect(await parkedFor(crew, id)).toContain("would change more than the version in package.json");

    await set({ setup: [], protected_paths: ["package.json"] });
    await retry(crew, id);
    const { pending } = await crew.task(id);
    expect(pending.message).toBe(`Release ${pack.name}@1.0.1? It changes package.json.`);
    expect([subjects(crew.repo), pack.uploads]).toEqual([["Add a file", "Start the shop"], []]);

    await crew.api.call("answertask", {
      task_id: id,
      request_id: pending.id,
      decision: "approve",
      digest: pending.digest,
    });
    await crew.tick();
    expect(await pack.versions()).toEqual(["1.0.0", "1.0.1"]);
  });

  it("parks a private package before it asks the registry anything", async () => {
    const pack = await makePackage();
    let reads = 0;
    pack.onRead = () => void reads++;
    const crew = await makeNpmCrew(pack, { manifest: { private: true } });
    expect(await parkedFor(crew, await runShort(crew))).toContain(`${pack.name} is private`);
    expect([reads, pack.uploads]).toEqual([0, []]);
  });
});
