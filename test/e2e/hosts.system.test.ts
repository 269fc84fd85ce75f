import { existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { isAlive } from "../../src/system/process-table.js";
import { DISCOVERY, FILES, INTAKE, PLAN } from "../steps/gated/replies.js";
import { describeFleet, makeFleet } from "../support/fleet.js";
import { commit, git, writeFiles } from "../support/scratch.js";

const says = (reply) => `cat <<'JSON'\n${JSON.stringify(reply)}\nJSON`;
const transcript = async (fleet, id) => (await fleet.run("logs", id)).stdout;

describeFleet("joined hosts", () => {
  it("queues a task once, at no cost, until a host joins; and withdraws one that is cancelled", async () => {
    const fleet = await makeFleet({ daemon: false });
    const id = await fleet.add("Wait for a host");
    const run = fleet.client.activity.getHandle(`${id}:first`);
    const ticks = await Promise.all([fleet.tick([]), fleet.tick([])]);
    for (const { queued } of ticks) expect(queued).toEqual([{ task_id: id, queue: fleet.queue }]);
    const first = await run.describe();
    expect(first).toMatchObject({ runState: "SCHEDULED", retryPolicy: { maximumAttempts: 1 } });
    expect((await fleet.run("dispatch", "--tick")).stdout).toMatch(/queued +Triage/);
    expect((await run.describe()).activityRunId).toBe(first.activityRunId);
    expect(await fleet.sessions(id)).toEqual([]);
    expect((await fleet.run("why", id)).stdout).toContain("no host serves");

    // The project moves to another queue, and the run follows it.
    await fleet.api.call("updateproject", { id: "shop", queue: `${fleet.queue}.gpu` });
    await fleet.tick([]);
    const host = await fleet.host("gpu", { queue: `${fleet.queue}.gpu` });
    await fleet.until(id, "done");
    expect(await fleet.where(id)).toEqual(
      ["Triage", "Map", "Build", "Review", "Integrate"].map((step) => `${step} completed on gpu`),
    );
    const next = await fleet.add("Followed to its end");
    await fleet.tick(["--wait"]);
    expect(fleet.landed()).toEqual([id, next]);
    expect(host.worktrees()).toEqual([]);
    expect(git(fleet.repo, "for-each-ref", "refs/heads/task", "refs/crew")).toBe("");

    host.run.child.kill("SIGTERM");
    expect((await host.run.ended).code).toBe(0);
    fleet.board.child.kill();
    await fleet.daemon();
    const doomed = await fleet.add("Never mind");
    const status = () =>
      fleet.client.activity
        .getHandle(`${doomed}:first`)
        .describe()
        .then((found) => found.status, String);
    await expect.poll(status).toBe("RUNNING");
    await fleet.run("cancel", doomed);
    await expect.poll(status).toBe("TERMINATED");
  });

  it("passes a task to and fro, with its commits, and shows it all on the board", async () => {
    const fleet = await makeFleet({
      files: { "app/README.md": "# Shop\n" },
      project: { repo_dir: "app", checks: ["test -f README.md"] },
      agent: {
        Build: 'echo "round $N" >> work.txt; echo "Built $N."; pass',
        Review: "cat work.txt; if [ $N = 1 ]; then hold review; fail; else pass; fi",
      },
    });
    const builder = await fleet.host("builder", fleet.without("reviewer"));
    const reviewer = await fleet.host("reviewer", fleet.without("triager", "architect", "developer"));
    const id = await fleet.add("Travel");
    await fleet.held("review");
    expect((await fleet.run("diff", id)).stdout).toContain("+round 1");
    await expect.poll(() => transcript(fleet, id)).toMatch(/Built 1.*Review/s);
    const status = (await fleet.run("status")).stdout;
    expect(status).toMatch(
      new RegExp(`${builder.name} +online +${fleet.queue} +0/1.*${reviewer.name} +online +${fleet.queue} +1/1`, "s"),
    );
    expect(status).toMatch(new RegExp(`Review .* ${reviewer.name} .*Travel`));
    expect(status).not.toContain("No agent CLI");
    expect((await fleet.run("worktree", "cleanup", id)).stderr).toContain("runs on joined hosts");

    fleet.release("review");
    await fleet.until(id, "done");
    expect((await fleet.where(id)).slice(2)).toEqual([
      ...["Build completed on builder", "Review rejected on reviewer"],
      ...["Build completed on builder", "Review completed on reviewer", "Integrate completed on reviewer"],
    ]);
    expect(git(fleet.remote, "show", "main:app/work.txt")).toBe("round 1\nround 2");
    expect((await fleet.run("diff", id)).stdout).toContain("+round 2");
    const { entries } = JSON.parse((await fleet.run("gettranscript", JSON.stringify({ id }))).stdout);
    const sessions = (await fleet.sessions(id)).map((session) => session.id);
    for (const edge of ["start", "end"]) {
      expect(entries.flatMap(({ type, session_id }) => (type === edge ? session_id : []))).toEqual(sessions);
    }
    await expect.poll(() => [...fleet.refs(), ...builder.worktrees(), ...reviewer.worktrees()]).toEqual([]);
  });

  it("carries a failed step's uncommitted edits to the next host, and nothing that set-up made", async () => {
    const fleet = await makeFleet({
      files: { "README.md": "# Shop\n", "old.txt": "old\n" },
      project: { setup: "echo secret > provisioned.txt" },
      agent: {
        Build: `if [ $N = 1 ]; then echo half > new.txt; rm old.txt; echo more >> README.md; hold build; exit 1; fi
          git status --porcelain > "$STAGE/found"; pass`,
      },
    });
    const first = await fleet.host("first");
    const id = await fleet.add("Finish elsewhere");
    await fleet.held("build");
    // Its worker goes on without it, and it takes no more runs.
    first.run.child.kill("SIGTERM");
    await first.run.ended;
    await fleet.host("second");
    fleet.release("build");
    await fleet.until(id, "done");
    expect((await fleet.where(id)).slice(2, 4)).toEqual(["Build failed on first", "Build completed on second"]);
    expect(readFileSync(join(fleet.stage, "found"), "utf8")).toBe(
      " M README.md\n D old.txt\n?? new.txt\n?? provisioned.txt\n",
    );
    expect(git(fleet.remote, "ls-tree", "--name-only", "main")).toBe("README.md\nnew.txt");
    expect(git(fleet.remote, "log", "--all", "--name-only", "--format=")).not.toContain("provisioned");
  });

  it("lets tasks on different hosts take turns on one file", async () => {
    const fleet = await makeFleet({
      files: { "list.txt": "start\n" },
      project: { simultaneity: 4 },
      agent: {
        Build: `if [ $N = 1 ]; then echo "$TITLE" >> list.txt; hold build; else sed -i.bak '/^[<=>]/d' list.txt; rm list.txt.bak; fi; pass`,
      },
    });
    await Promise.all([fleet.host("left", { slots: 2 }), fleet.host("right", { slots: 2 })]);
    const ids = await Promise.all(["a", "b", "c", "d"].map((title) => fleet.add(title)));
    await expect.poll(() => ids.map((id) => fleet.calls(id, "Build"))).toEqual([1, 1, 1, 1]);
    fleet.release("build");
    for (const id of ids) await fleet.until(id, "done");
    expect(git(fleet.remote, "show", "main:list.txt").split("\n").sort()).toEqual(["a", "b", "c", "d", "start"]);
    // Without turns the last of them could meet three conflicts.
    expect(ids.map((id) => fleet.calls(id, "Build")).sort()).toEqual([1, 2, 2, 2]);
  });

  it("keeps a gated task on one host, and off the remote until it is authorized", async () => {
    const fleet = await makeFleet({
      files: FILES,
      agent: {
        Intake: says(INTAKE),
        Discovery: says(DISCOVERY),
        Planning: says({ plan: PLAN }),
        Build: 'echo "export const off = 10;" > src/cart.js; [ $N = 1 ] && exit 1; pass',
      },
    });
    const keeper = await fleet.host("keeper");
    const id = await fleet.add("Take 10% off", { workflow: "gated", profile: "plan" });
    await fleet.until(id, "needs_input");
    await fleet.host("other");
    const [, planFile] = /The plan is in (.*)/.exec((await fleet.sessions(id, "Planning"))[0].notes);
    expect([dirname(planFile), existsSync(planFile)]).toEqual([fleet.home.evidence(id), true]);
    const objects = git(fleet.remote, "count-objects", "-v");
    expect((await fleet.run("approve", id, { env: keeper.env })).stderr).toContain("worker token cannot");
    await fleet.run("approve", id);
    await expect.poll(async () => (await fleet.task(id)).pending?.message).toContain("Land");
    expect((await fleet.run("diff", id)).stdout).toContain("+export const off = 10;");

    keeper.run.child.kill("SIGTERM");
    await keeper.run.ended;
    await keeper.start();
    keeper.run.child.kill("SIGTERM");
    await keeper.run.ended;
    expect([git(fleet.remote, "count-objects", "-v"), fleet.refs()]).toEqual([objects, []]);
    await fleet.run("approve", id);
    expect((await fleet.why(id)).reason).toContain(`only on the host ${keeper.name}, which is offline`);
    await keeper.start();
    await fleet.until(id, "done");
    expect(fleet.landed()).toEqual([id]);
    expect((await fleet.where(id)).filter((line) => !line.endsWith("on keeper"))).toEqual([]);
  });

  it("says why a host cannot take a task, and applies the failure cap as on one machine", async () => {
    const fleet = await makeFleet({ agent: { Map: "exit 1" } });
    const host = await fleet.host("only", { settings: { minFreeDiskMb: 2 ** 40 } });
    const id = await fleet.add("Doomed");
    await expect
      .poll(() => fleet.why(id))
      .toMatchObject({ code: "no_host", reason: expect.stringMatching(/On only-\d+: .* MB free/) });
    expect(await fleet.sessions(id)).toEqual([]);
    host.configure({});
    host.run.child.kill("SIGTERM");
    await host.run.ended;
    await host.start();
    await fleet.until(id, "parked");
    expect(await fleet.trail(id)).toEqual(["Triage completed", "Map failed", "Map failed", "Map failed"]);
  });

  it("stops the agent when Temporal cancels its run, when its task is cancelled, and when its host's token is revoked", async () => {
    const fleet = await makeFleet({ agent: { Build: 'echo "$N" >> work.txt; hold "$TITLE$N"; pass' } });
    const host = await fleet.host("only");
    const id = await fleet.add("one");
    const gone = (pid) => expect.poll(() => existsSync(`/proc/${pid}`) && process.kill(pid, 0)).toBe(false);
    const first = await fleet.held("one1");
    await fleet.client.activity.getHandle(`${id}:first`).cancel("A person asked.");
    await gone(first);
    const second = await fleet.held("one2");
    expect((await fleet.trail(id)).slice(2)).toEqual(["Build paused", "Build running"]);
    await fleet.run("cancel", id);
    await gone(second);
    const saved = () => fleet.refs(`refs/crew/rescue/${id}`).map((ref) => git(fleet.remote, "show", `${ref}:work.txt`));
    await expect.poll(saved).toContain("1\n2");

    const next = await fleet.add("two");
    const third = await fleet.held("two1");
    const { worker } = (await fleet.sessions(next)).at(-1);
    await fleet.run("token", "revoke", host.name);
    await gone(third);
    await expect.poll(() => isAlive(worker)).toBe(false);
    expect(await host.run.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("has been revoked") });
  });

  it("waits for a remote that is away, and parks with the work saved if it refuses Crew's refs", async () => {
    const fleet = await makeFleet({ agent: { Build: 'echo "$N" > work.txt; hold "$TITLE"; pass' } });
    const host = await fleet.host("only");
    const patient = await fleet.add("patient");
    await fleet.held("patient");
    renameSync(fleet.remote, `${fleet.remote}.away`);
    fleet.release("patient");
    await expect.poll(host.log).toContain("Trying again");
    renameSync(`${fleet.remote}.away`, fleet.remote);
    await fleet.until(patient, "done");
    expect(fleet.calls(patient, "Build")).toBe(1);

    git(fleet.repo, "pull", "-q");
    commit(fleet.repo, { "work.txt": "0\n" });
    git(fleet.repo, "push", "-q");
    writeFiles(fleet.remote, { "hooks/pre-receive": "#!/bin/sh\necho 'Only branches here.'; exit 1\n" });
    fleet.release("refused");
    const refused = await fleet.add("refused");
    await fleet.until(refused, "parked");
    expect((await fleet.task(refused)).park_reason).toMatch(
      /did not reach the remote.*refs\/crew\/.*Only branches here/s,
    );
    await fleet.idle(refused);
    const clone = join(
      host.clones,
      readdirSync(host.clones).find((name) => /^shop-\w+$/.test(name)),
    );
    const rescue = git(clone, "for-each-ref", "--format=%(refname)", `refs/crew/rescue/${refused}`);
    expect(git(clone, "show", `${rescue}:work.txt`)).toBe("1");
  });
});
