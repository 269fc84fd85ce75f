// What must hold for a pull request as it does for a landing: authorization, a lost session, and a version's release.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { describeWithRegistry, makeNpmCrew, makePackage } from "../registry/registry.js";
import { DISCOVERY, FILES, INTAKE, PLAN } from "../steps/gated/replies.js";
import { addShort, parkedFor, retry } from "../steps/publish/fixture.js";
import { says } from "../steps/spec/replies.js";
import { git, makeRepo, writeFiles } from "../support/scratch.js";
import { describeWithGitHub } from "./description.js";
import { crewOnGitHub, startGitHub, TOKEN } from "./stand-in.js";

describeWithGitHub("a pull request's guards", () => {
  it("pushes a gated task's work only once it is authorized, and its rework only once that is", async () => {
    const { crew, github } = await crewOnGitHub({
      files: FILES,
      agent: {
        Intake: says(INTAKE),
        Discovery: says(DISCOVERY),
        Planning: says({ plan: PLAN }),
        Build: 'echo "export const off = 10; // $N" > src/cart.js; pass',
      },
    });
    const id = await crew.add("Take 10% off", { workflow: "gated" });
    const branch = `task/${id}`;
    async function answer(decision) {
      const { pending } = await crew.task(id);
      await crew.api.call("answertask", { id, request_id: pending.id, digest: pending.digest ?? undefined, decision });
      await crew.drain();
    }
    const asked = async () => (await crew.task(id)).pending.message;
    await crew.tick();
    for (const decision of ["quick", "approve"]) await answer(decision);
    expect(await asked()).toContain("opens a pull request into main. Merging it is left to you.");
    expect([github.tip(branch), github.pulls()]).toEqual(["", []]);

    await answer("approve");
    const [pull] = github.pulls();
    github.comment(pull, "maya", "Once more, please.");
    await crew.drain();
    expect(crew.prompt(id, "Build", 2)).toContain("Once more, please.");
    expect(await asked()).toContain('Land "Take 10% off"');
    expect(git(github.bare, "show", `${branch}:src/cart.js`)).toMatch(/1$/);

    await answer("approve");
    github.merge(pull, "squash");
    await crew.drain();
    expect(await crew.status(id)).toBe("done");
    expect(git(github.bare, "show", "main:src/cart.js")).toMatch(/2$/);
  });

  it("merges nothing for a task that was cancelled while its last check ran", async () => {
    const { crew, github } = await crewOnGitHub({ project: { auto_merge: true } });
    const [held, released] = ["held", "released"].map((name) => join(crew.stage, name));
    // Only the merge with the moved target has other.txt.
    const check = `[ ! -e other.txt ] || { touch '${held}'; while [ ! -e '${released}' ]; do sleep 0.01; done; }`;
    await crew.api.call("updateproject", { id: "shop", checks: [check] });
    const id = await crew.add("Pages", { workflow: "docs" });
    await crew.tick();
    const [pull] = github.pulls();
    const target = github.push("main", { "other.txt": "other\n" });
    github.ci(pull.branch, "success");
    github.review(pull, "maya", "APPROVED");
    const ticking = crew.tick();
    await expect.poll(() => existsSync(held)).toBe(true);
    await crew.api.call("canceltask", { id });
    writeFiles(crew.stage, { released: "" });
    await ticking;
    expect([pull.state, github.tip("main")]).toEqual(["open", target]);
  });

  it("merges into no branch but the target, and sees a pull request through when the delivery changes", async () => {
    const { crew, github } = await crewOnGitHub({ project: { auto_merge: true } });
    const set = (fields) => crew.api.call("updateproject", { id: "shop", ...fields });
    const start = github.tip("main");
    git(github.bare, "branch", "release", "main");
    const id = await crew.add("Pages", { workflow: "docs" });
    await crew.tick();
    const [pull] = github.pulls();
    github.review(pull, "maya", "APPROVED");
    await set({ target_branch: "release", push: true });
    expect((await crew.tick()).decisions[0].reason).toContain("Set target_branch to main until it is merged");

    await set({ target_branch: "main", delivery: "squash", auto_merge: false });
    await crew.api.call("recovertask", { id, target_phase: "Integrate" });
    await crew.tick();
    expect([await crew.status(id), github.tip("main")]).toEqual(["waiting", start]);
    const commit = github.merge(pull, "squash");
    await crew.tick();
    expect((await crew.sessions(id)).at(-1).data.landed).toEqual({ commit, changed: true });
  });

  it("neither pushes nor merges a commit that was taken off the target", async () => {
    const { crew, github } = await crewOnGitHub({
      project: { auto_merge: true },
      agent: { Review: "[ $N != 1 ] || hold review; pass" },
    });
    const dropTip = () => git(github.bare, "update-ref", "refs/heads/main", "main^");
    for (const name of ["second", "first"]) github.push("main", { [`${name}.txt`]: "A mistake.\n" });
    const id = await crew.add("Pages", { workflow: "docs" });
    const ticking = crew.tick();
    await crew.held("review");
    dropTip();
    crew.release("review");
    await ticking;
    const [pull] = github.pulls();
    expect(git(github.bare, "ls-tree", "--name-only", pull.branch)).not.toContain("first.txt");

    dropTip();
    github.review(pull, "maya", "APPROVED");
    await crew.tick();
    expect((await crew.task(id)).park_reason).toContain("Rebase the task's own commits onto the target");
    expect(pull.state).toBe("open");

    // Nor by way of a rework.
    github.ci(pull.branch, "failure", "Red.");
    await crew.api.call("updatetask", { id, state: "todo" });
    await crew.drain();
    expect([await crew.status(id), crew.calls(id, "Write")]).toEqual(["parked", 1]);

    github.start(pull.branch);
    git(github.clone, "rebase", "-q", "--onto", "origin/main", "HEAD^");
    github.publish(pull.branch, "--force");
    await crew.api.call("updatetask", { id, state: "todo" });
    await crew.drain();
    expect(await crew.status(id)).toBe("done");
    expect(git(github.bare, "ls-tree", "--name-only", "main").split("\n").sort()).toEqual(
      [`${id}.md`, "README.md"].sort(),
    );
  });

  describeWithRegistry("with npm", () => {
    it("publishes the version that the pull request set, and names the one to set where it set none", async () => {
      const pack = await makePackage();
      await pack.seed("1.0.0");
      const manifest = (version) => `{ "name": "${pack.name}", "version": "${version}" }\n`;
      const repo = makeRepo({ "package.json": manifest("1.0.0") });
      const github = await startGitHub(repo);
      const crew = await makeNpmCrew(pack, {
        repo,
        project: { delivery: "pr" },
        settings: { github: { apiUrl: github.apiUrl, tokenEnv: "STAND_IN_TOKEN", ciGraceMs: 0 } },
        env: { STAND_IN_TOKEN: TOKEN },
        agent: {
          Build: `[ "$TITLE" = forgets ] || echo '${manifest("1.1.0")}' > package.json
            echo "$TITLE" > "$TITLE.txt"; echo "release: minor"; pass`,
        },
      });
      async function merged(title) {
        const id = await addShort(crew, title);
        await crew.tick();
        const commit = github.merge(github.pulls().at(-1), "squash");
        await crew.drain();
        expect(github.tip("main")).toBe(commit);
        return id;
      }

      const raises = await merged("raises");
      expect(crew.prompt(raises, "Build")).toContain("raise the version");
      expect([await crew.status(raises), await pack.versions()]).toEqual(["done", ["1.0.0", "1.1.0"]]);

      const forgets = await merged("forgets");
      expect(await parkedFor(crew, forgets)).toContain("Merge a change that sets it to 1.2.0");
      github.push("main", { "package.json": manifest("1.2.0") });
      await retry(crew, forgets);
      expect([await crew.status(forgets), pack.uploads]).toEqual(["done", [201, 201]]);
      expect((await pack.unpack("1.2.0"))("forgets.txt")).toBe("forgets\n");
    });
  });
});
