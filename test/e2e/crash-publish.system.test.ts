import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { describeWithRegistry, makeNpmCrew, makePackage } from "../registry/registry.js";
import { addShort, makeDeployment } from "../steps/publish/fixture.js";
import { makeCrew } from "../support/crew.js";
import { git, scratch } from "../support/scratch.js";
import { commitsOf, makeRig, UNTIL_PUBLISH } from "./crash-rig.js";

/** `post_deploy` runs once, and again only for a worker that died between its end and the record of it. */
function countingPostDeploy() {
  const folder = scratch("post-deploy");
  return {
    post_deploy: `echo "$CREW_COMMIT" >> "${folder}/$CREW_TASK_ID"`,
    expectRuns({ id, fired }, commit) {
      const runs = fired.includes("publish:post-deploy-ran") ? 2 : 1;
      expect(readFileSync(join(folder, id), "utf8")).toBe(`${commit}\n`.repeat(runs));
    },
  };
}

describeWithRegistry("an npm release", () => {
  it("is bumped once and uploaded once, wherever the worker is killed", { timeout: 600_000 }, async () => {
    const rig = makeRig("npm");
    const pack = await makePackage();
    await pack.seed("1.0.0");
    const { post_deploy, expectRuns } = countingPostDeploy();
    const crew = await makeNpmCrew(pack, {
      ...rig.options,
      project: { post_deploy, checks: ["test -f package.json"] },
    });
    await rig.run(crew, {
      first: UNTIL_PUBLISH,
      add: (title) => addShort(crew, title),
      async verify({ id, n, fired }) {
        expect(commitsOf(crew.repo, id)).toBe(2);
        expect(git(crew.repo, "log", "-2", "--format=%s")).toBe(`Release ${pack.name}@1.0.${n}\ntask-${n}`);
        expect(pack.uploads).toEqual(Array(n).fill(201));
        expect((await pack.unpack(`1.0.${n}`))(`${id}.txt`)).toBe(`task-${n} 1\n`);
        expect(git(crew.repo, "status", "--porcelain")).toBe("");
        expectRuns({ id, fired }, git(crew.repo, "rev-parse", "main"));
      },
    });
  });
});

it("deploys an artifact once, wherever the worker is killed", { timeout: 600_000 }, async () => {
  const rig = makeRig("artifact");
  const { deploy, provenance_url, deployed } = await makeDeployment();
  const { post_deploy, expectRuns } = countingPostDeploy();
  const crew = await makeCrew({
    ...rig.options,
    project: { deploy_type: "artifact", deploy, provenance_url, post_deploy },
    settings: { limits: { rolloutMs: 0 } },
  });
  const tips = [];
  await rig.run(crew, {
    first: UNTIL_PUBLISH,
    add: (title) => addShort(crew, title),
    verify({ id, fired }) {
      tips.push(git(crew.repo, "rev-parse", "main"));
      expect(commitsOf(crew.repo, id)).toBe(1);
      expect(deployed()).toEqual(tips);
      expectRuns({ id, fired }, tips.at(-1));
    },
  });
});
