import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { packagePath } from "../../src/system/package.js";
import { listProcesses, signalProcess, startedWith } from "../../src/system/process-table.js";
import { addShort, lastPublish, makeDeployment, parkedFor, retry, runShort } from "../steps/publish/fixture.js";
import { makeCrew } from "../support/crew.js";
import { git, scratch, writeFiles } from "../support/scratch.js";

function artifactCrew({ deploy, provenance_url, post_deploy }, { rolloutMs = 0, ...options } = {}) {
  const project = { deploy_type: "artifact", deploy, provenance_url, post_deploy };
  return makeCrew({ project, settings: { limits: { rolloutMs } }, ...options });
}

it("completes once the deployment has reported the target's tip with a provenance token", async () => {
  const log = join(scratch(), "log");
  const crew = await makeCrew({
    project: {
      ...{ deploy_type: "artifact", deploy_slug: "shop-web", env: ["REPORT_TOKEN"] },
      deploy: `echo "$CREW_DEPLOY_SLUG $REPORT_TOKEN"; cat ./*.txt > '${log}'
        CREW_BOARD_URL=$(node -p 'require(process.env.CREW_HOME + "/daemon.json").url') CREW_BOARD_TOKEN=$REPORT_TOKEN \\
        node '${packagePath("dist", "crew.js")}' setprovenance \\
        "{\\"project\\": \\"$CREW_PROJECT\\", \\"source_commit\\": \\"$CREW_COMMIT\\"}"`,
    },
  });
  const { secret } = await crew.api.call("createtoken", { name: "site", scope: "provenance", project: "shop" });
  const id = await addShort(crew);
  await crew.daemon({ env: { REPORT_TOKEN: secret } });
  await expect.poll(async () => (await lastPublish(crew, id))?.ended_at).toBeTruthy();

  const tip = git(crew.repo, "rev-parse", "main");
  expect(await lastPublish(crew, id)).toMatchObject({
    notes: `Deployed ${tip.slice(0, 8)} to shop-web, and the deployment reports that commit.`,
    receipts: [{ kind: "publish", subject: tip, outcome: "passed" }],
  });
  expect(readFileSync(log, "utf8")).toBe("Add a file 1\n");
  expect(readFileSync(join(crew.home.evidence(id), "transcript.jsonl"), "utf8")).toContain("shop-web [masked]");
});

it("parks while provenance is missing or different, and deploys no more once it is right", async () => {
  const { deploy, deployed } = await makeDeployment();
  const crew = await artifactCrew({ deploy });
  const report = (source_commit) => crew.api.call("setprovenance", { project: "shop", source_commit });
  const id = await runShort(crew);
  expect(await parkedFor(crew, id)).toContain("it has reported no commit");
  expect(await crew.api.call("getprovenance", { project: "shop" })).toEqual({ provenance: null });

  const [tip, before] = git(crew.repo, "rev-list", "main").split("\n");
  await report(before);
  await retry(crew, id);
  expect(await parkedFor(crew, id)).toContain(`does not confirm ${tip.slice(0, 8)}: it reports ${before.slice(0, 8)}`);

  await report(tip.slice(0, 7).toUpperCase());
  await retry(crew, id);
  expect([await crew.status(id), deployed()]).toEqual(["done", [tip, tip]]);
});

it("waits for a rollout behind a provenance_url", async () => {
  const site = await makeDeployment();
  const early = [
    [503, "starting"],
    [200, "0123456789abcdef"],
  ];
  site.answer = (running) => early.shift() ?? [200, `${running}\n`];
  const crew = await artifactCrew(site, { rolloutMs: 120_000 });
  const id = await runShort(crew);
  expect([await crew.status(id), early, site.deployed().length]).toEqual(["done", [], 1]);
});

it("parks on a provenance_url that it cannot read, without showing the address's secrets", async () => {
  const site = await makeDeployment();
  const asked = [];
  site.answer = (running, { url, headers }) => asked.push([url, headers.authorization]) && [500, running];
  const provenance_url = `${site.provenance_url.replace("//", "//crew:p%40ss@")}?key=hidden`;
  const crew = await artifactCrew({ ...site, provenance_url });
  const id = await runShort(crew);
  expect(await parkedFor(crew, id)).toContain(`: ${site.provenance_url} answered 500.`);
  expect(asked).toEqual([["/version?key=hidden", `Basic ${btoa("crew:p@ss")}`]]);

  site.answer = () => [200, "<html>"];
  await retry(crew, id);
  expect(await parkedFor(crew, id)).toContain('named no commit: "<html>"');
});

it("does not take a failed deploy for a success, whatever it reported", async () => {
  const site = await makeDeployment();
  const deploy = `${site.deploy}; echo "Migration failed"; exit 3`;
  const crew = await artifactCrew({ ...site, deploy }, { config: { maxConsecutiveFailures: 2 } });
  const id = await addShort(crew);
  await crew.drain();
  expect([await crew.status(id), site.deployed().length]).toEqual(["parked", 2]);
  expect((await lastPublish(crew, id)).notes).toMatch(/was not deployed: .* exited with code 3.*Migration failed/s);
});

it("parks on a failed post_deploy, and a retry runs only that", async () => {
  const site = await makeDeployment();
  const tried = join(scratch(), "tried");
  const crew = await artifactCrew({ ...site, post_deploy: `echo >> '${tried}'; test $(wc -l < '${tried}') = 2` });
  const id = await runShort(crew);
  expect(await parkedFor(crew, id)).toMatch(/^Deployed .* post_deploy failed/);
  site.answer = () => [500, ""];
  await retry(crew, id);
  expect([await crew.status(id), site.deployed().length]).toEqual(["done", 1]);
});

it("ends a deploy whose worker was killed, and does not repeat it if it had taken effect", async () => {
  const site = await makeDeployment();
  const crew = await artifactCrew({ ...site, deploy: `${site.deploy}; sleep 600` });
  const id = await addShort(crew);
  await crew.tick([]);
  await expect.poll(site.deployed).toHaveLength(1);
  signalProcess((await lastPublish(crew, id)).worker, "SIGKILL");
  await crew.idle(id);
  await crew.drain();
  expect([await crew.status(id), site.deployed().length]).toEqual(["done", 1]);
  expect(startedWith(`CREW_TASK_ID=${id}`, listProcesses())).toHaveLength(0);
  expect(git(crew.repo, "worktree", "list").split("\n")).toHaveLength(1);
});

it("deploys one task at a time", async () => {
  const site = await makeDeployment();
  const folder = scratch();
  const deploy = `mkdir '${folder}/busy' && while [ ! -e '${folder}/go' ]; do sleep 0.05; done && ${site.deploy} && rmdir '${folder}/busy'`;
  const crew = await artifactCrew({ ...site, deploy });
  const ids = [await addShort(crew, "a"), await addShort(crew, "b")];
  const tick = crew.tick();
  for (const id of ids) await expect.poll(() => lastPublish(crew, id)).toBeDefined();
  for (const id of ids) {
    const { heartbeat_at } = await lastPublish(crew, id);
    await expect.poll(async () => (await lastPublish(crew, id)).heartbeat_at).not.toBe(heartbeat_at);
  }
  writeFiles(folder, { go: "" });
  await tick;
  for (const id of ids) expect((await crew.trail(id)).slice(2)).toEqual(["Publish completed"]);
  expect(site.deployed().at(-1)).toBe(git(crew.repo, "rev-parse", "main"));
});

it("skips a task that landed nothing, and parks one that has no deploy command", async () => {
  const build = '[ "$TITLE" = nothing ] && echo "NO_CHANGES: it is so already" || echo new > new.txt; pass';
  const crew = await artifactCrew({}, { agent: { Build: build } });
  const [empty, real] = [await addShort(crew, "nothing"), await addShort(crew, "something")];
  await crew.tick();
  expect(await lastPublish(crew, empty)).toMatchObject({
    skipped: true,
    notes: expect.stringContaining("landed nothing"),
  });
  expect(await parkedFor(crew, real)).toContain("has no deploy command");
});
