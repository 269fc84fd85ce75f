import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { readOutage } from "../../src/hosts/routing.js";
import { listProcesses } from "../../src/system/process-table.js";
import { describeFleet, makeFleet } from "../support/fleet.js";
import { git, writeFiles } from "../support/scratch.js";

const limits = { heartbeatTimeoutMs: 5000 };
const USUAL_BUILD = 'echo "$TITLE $N" > "$CREW_TASK_ID.txt"';

describeFleet("hosts under faults", () => {
  it("lands thirty tasks once each, though one host is killed, one is frozen past its lease and Temporal restarts", {
    timeout: 600_000,
  }, async () => {
    const fleet = await makeFleet({
      limits,
      project: { simultaneity: 9, checks: ["! grep -l broken *.txt"] },
      // One fault costs a task one attempt, but a busy machine may miss so short a lease by itself.
      config: { maxConsecutiveFailures: 10 },
      agent: {
        Build: `${USUAL_BUILD}
          for name in one two; do
            case "$PWD" in "$(cat "$STAGE/$name.trap" 2>/dev/null || echo none)"/*) echo "$CREW_TASK_ID" >> "$STAGE/$name.caught"; hold $name ;; esac
          done; pass`,
      },
    });
    const [one, two, three] = await Promise.all(["one", "two", "three"].map((name) => fleet.host(name, { slots: 2 })));
    const ids = [];
    // Ten are filed with each fault, so that there is work for it to strike however quick the machine is.
    async function fileTen() {
      for (let n = 0; n < 10; n++) ids.push(await fleet.add(`Task ${ids.length + 1}`));
    }
    const landings = (count) =>
      expect.poll(() => fleet.landed().length, { timeout: 400_000, interval: 250 }).toBeGreaterThanOrEqual(count);
    async function catchInBuild(name, host) {
      writeFileSync(join(fleet.stage, `${name}.trap`), host.clones);
      await fileTen();
      await fleet.held(name);
      const [id] = readFileSync(join(fleet.stage, `${name}.caught`), "utf8").split("\n");
      return (await fleet.sessions(id)).at(-1);
    }
    const now = async ({ id }) => (await fleet.api.call("getsession", { session_id: id })).session;

    const killed = await catchInBuild("one", one);
    one.signal("SIGKILL");
    const frozen = await catchInBuild("two", two);
    two.signal("SIGSTOP");
    fleet.release("two");
    await expect.poll(async () => (await now(frozen)).status).toBe("timed_out");
    const ended = await now(frozen);
    two.signal("SIGCONT");
    await expect.poll(two.log).toContain("The session was ended from outside.");

    await fileTen();
    const isBack = ({ worker, started_at }) => worker.host === two.name && started_at > ended.ended_at;
    await expect
      .poll(async () => (await fleet.api.call("getdispatchstate", {})).active_sessions.some(isBack))
      .toBe(true);
    await fleet.temporal.kill();
    await fleet.temporal.start();
    await landings(30);
    for (const id of ids) await fleet.until(id, "done");

    expect(fleet.landed().toSorted()).toEqual(ids.toSorted());
    for (const [index, id] of ids.entries())
      expect(git(fleet.remote, "show", `main:${id}.txt`)).toMatch(`Task ${index + 1} `);
    expect([killed.step, killed.worker.host, (await now(killed)).status]).toEqual(["Build", one.name, "timed_out"]);
    expect(await now(frozen)).toEqual(ended);
    const { sessions } = await fleet.api.call("getstate", {});
    for (const id of ids) {
      const own = sessions.filter(({ task_id }) => task_id === id);
      for (const [index, session] of own.slice(1).entries())
        expect(session.started_at > own[index].ended_at).toBe(true);
    }

    // What the two had written when they lost their sessions reaches the remote, once each is back.
    await one.start();
    for (const { task_id } of [killed, frozen]) {
      const rescued = () =>
        fleet.refs(`refs/crew/rescue/${task_id}`).map((ref) => git(fleet.remote, "show", `${ref}:${task_id}.txt`));
      await expect.poll(rescued).toContainEqual(expect.stringMatching(/ 1$/));
    }
    await expect.poll(() => [one, two, three].flatMap((host) => host.worktrees())).toEqual([]);
    await fleet.tick([]);
    expect([...fleet.refs("refs/crew/tasks"), ...fleet.refs("refs/crew/landing")]).toEqual([]);
    git(fleet.remote, "fsck");
  });

  /** Holds the first push to main in the remote's own hook, after git has checked all that it can on the host. */
  function holdFirstLanding(fleet) {
    writeFiles(fleet.remote, {
      "hooks/pre-receive": `#!/bin/sh
grep -q refs/heads/main || exit 0
mkdir '${fleet.stage}/first' 2>/dev/null || exit 0
echo $$ > '${fleet.stage}/push.pid'; mv '${fleet.stage}/push.pid' '${fleet.stage}/push.held'
while [ -d '${fleet.stage}' ] && [ ! -e '${fleet.stage}/push.released' ]; do sleep 0.05; done
`,
    });
  }

  it("has the remote refuse the push of a host that lost its session in the middle of it", async () => {
    const fleet = await makeFleet({ limits });
    holdFirstLanding(fleet);
    const slow = await fleet.host("slow");
    const id = await fleet.add("Land once");
    const hook = await fleet.held("push");
    // Only the worker is frozen, so that its push runs on by itself.
    const { worker } = (await fleet.sessions(id)).at(-1);
    slow.run.child.kill("SIGSTOP");
    process.kill(worker.pid, "SIGSTOP");
    await expect.poll(() => fleet.trail(id)).toContain("Integrate timed_out");
    expect(fleet.refs("refs/crew/landing")).toEqual([]);
    fleet.release("push");
    await expect.poll(() => pushesOf(worker.pid, hook)).toEqual([]);
    expect(fleet.landed()).toEqual([]);

    await fleet.host("next");
    await fleet.until(id, "done");
    slow.signal("SIGCONT");
    await expect.poll(slow.log).toContain("The session was ended from outside.");
    expect(fleet.landed()).toEqual([id]);
    expect((await fleet.where(id)).slice(-2)).toEqual(["Integrate timed_out on slow", "Integrate completed on next"]);
  });

  it("finds a landing whose host died before it could say so, and lands nothing twice", async () => {
    const fleet = await makeFleet();
    writeFiles(fleet.stage, { "crash/land:moved": "" });
    await fleet.host("only", { env: { CREW_CRASH_POINTS: join(fleet.stage, "crash") } });
    const id = await fleet.add("Land once");
    await fleet.until(id, "done");
    const [died, found] = await fleet.sessions(id, "Integrate");
    expect(died.failure_reason).toMatch(/The worker \(pid \d+ on only-\d+\) is gone/);
    expect(found.notes).toContain("Landed");
    expect(fleet.landed()).toEqual([id]);
  });

  it("deploys nothing from a host that comes back after another has published in its place", async () => {
    // A publisher gives up after one lease of silence, with no last chance, and the second one here must not.
    const fleet = await makeFleet({ limits: { heartbeatTimeoutMs: 15_000 } });
    const { secret } = await fleet.api.call("createtoken", { name: "site", scope: "provenance" });
    const report = `fetch("${fleet.url}/api/setprovenance", { method: "POST", headers: { authorization: "Bearer ${secret}" },
      body: JSON.stringify({ project: "shop", source_commit: process.env.CREW_COMMIT }) })`;
    writeFiles(fleet.stage, {
      "report.mjs": report,
      // Set-up runs in Publish's checkout too: after the lock is taken, and before the deploy.
      "setup.sh": `cd '${fleet.stage}'; [ -n "$(git -C '${fleet.remote}' log -1 --grep Crew-Task main)" ] && mkdir once 2>/dev/null || exit 0
        echo $$ > p; mv p setup.held; while [ ! -e setup.released ]; do sleep 0.05; done`,
    });
    await fleet.api.call("updateproject", {
      id: "shop",
      deploy_type: "artifact",
      setup: `sh '${fleet.stage}/setup.sh'`,
      deploy: `pwd >> '${fleet.stage}/deploys'; '${process.execPath}' '${fleet.stage}/report.mjs'`,
    });
    const slow = await fleet.host("slow");
    const id = await fleet.add("Ship once");
    await fleet.held("setup");
    slow.signal("SIGSTOP");
    fleet.release("setup");
    const next = await fleet.host("next");
    await fleet.until(id, "done");
    slow.signal("SIGCONT");
    await expect.poll(slow.log).toContain("The session was ended from outside.");
    expect((await fleet.where(id)).slice(-2)).toEqual(["Publish timed_out on slow", "Publish completed on next"]);
    const deploys = readFileSync(join(fleet.stage, "deploys"), "utf8").trim().split("\n");
    expect(deploys).toEqual([expect.stringContaining(next.clones)]);
  });

  it("says why nothing starts while Temporal is down, charges no attempt, and goes on when it is back", async () => {
    const fleet = await makeFleet({ agent: { Build: `hold build; ${USUAL_BUILD}; pass` } });
    await fleet.host("only", { slots: 2 });
    const running = await fleet.add("Under way");
    await fleet.held("build");
    await fleet.temporal.kill();
    const waiting = await fleet.add("Filed in the outage");
    try {
      await expect
        .poll(async () => (await fleet.why(waiting)).reason)
        .toContain(`Temporal at ${fleet.temporal.address} failed`);
      fleet.release("build");
      await fleet.until(running, "done");
      expect(await fleet.sessions(waiting)).toEqual([]);
    } finally {
      await fleet.temporal.start();
    }
    await fleet.until(waiting, "done");
    for (const id of [running, waiting]) expect((await fleet.trail(id)).join()).not.toMatch(/failed|timed_out/);
    expect(readOutage(fleet.home)).toBeUndefined();
  });
});

/** The hook and the worker's own children, while they live. */
function pushesOf(worker, hook) {
  return listProcesses().filter(({ pid, parent }) => pid === hook || parent === worker);
}
