import { expect, it } from "vitest";
import { describeContract, refused } from "../fixture.js";

const report = { instance: "first machine", queue: "crew", slots: 2, version: "1.0.0" };

describeContract("joined hosts", (start) => {
  it("knows a host by its token, which serves one machine at a time", async () => {
    const { call, holder, clock } = await start();
    const host = await holder({ name: "mac", scope: "worker" });
    const hosts = async () => (await call("getdispatchstate")).hosts;
    await refused(call("reporthost", report), "forbidden", "worker token of its own");
    expect(await host.call("reporthost", report)).toEqual({ name: "mac" });
    expect(await hosts()).toEqual([
      { name: "mac", queue: "crew", slots: 2, version: "1.0.0", online: true, seen_at: clock.in(0), declined: [] },
    ]);
    const second = { ...report, instance: "second machine" };
    await refused(host.call("reporthost", second), "conflict", "Give each host its own");
    clock.advance(30);
    expect(await hosts()).toMatchObject([{ online: false }]);
    await host.call("reporthost", second);
    await host.call("reporthost", { ...second, leaving: true });
    expect(await hosts()).toMatchObject([{ online: false, seen_at: clock.in(0) }]);
    await call("revoketoken", { name: "mac" });
    expect(await hosts()).toEqual([]);
  });

  it("remembers why a host gave a run back, for as long as it said", async () => {
    const { call, holder, clock, add } = await start();
    const host = await holder({ name: "mac", scope: "worker" });
    const decline = { task_id: (await add()).id, after: null, reason: "The disk is full." };
    await refused(host.call("declinerun", { ...decline, seconds: 5 }), "conflict", "has not joined");
    await host.call("reporthost", report);
    await host.call("declinerun", { ...decline, seconds: 5 });
    await host.call("reporthost", report);
    expect((await call("getdispatchstate")).hosts[0].declined).toEqual([{ ...decline, until: clock.in(5) }]);
    clock.advance(5);
    expect((await call("getdispatchstate")).hosts[0].declined).toEqual([]);
  });

  it("keeps a run's host and id through heartbeats and hand-overs", async () => {
    const { call, add, claim, finish } = await start();
    const session = await claim(await add(), "Map", { worker: { host: "mac", run: "run-1", pid: 1, start: "1" } });
    const worker = { host: "its-own-hostname", pid: 2, start: "2" };
    await call("heartbeat", { session_id: session.id, worker });
    const ended = await finish(session, "completed", { claim: { step: "Build", identity: "wren", worker } });
    for (const one of [ended.session, ended.next_session]) {
      expect(one.worker).toEqual({ host: "mac", run: "run-1", pid: 2, start: "2" });
    }
  });

  it("starts a host's session with what the last one carried, unless the task has started over", async () => {
    const { add, claim, finish, update } = await start();
    const [task, more] = [await add(), { worker: { host: "mac", run: "run", pid: 1, start: "1" } }];
    await finish(await claim(task, "Build", more), "completed", { data: { carried: "work", other: 1 } });
    const next = await claim(task, "Review", more);
    expect(next.data).toEqual({ carried: "work" });
    await finish(next, "completed");
    await update(task, { state: "done" });
    await update(task, { state: "todo" });
    expect((await claim(task, "Triage", more)).data).toEqual({});
  });

  it("gives a lock in turn, to a group together, and to no session that has ended", async () => {
    const { call, add, claim, finish } = await start();
    await call("updateproject", { id: "shop", simultaneity: 9 });
    const sessions = [];
    for (let n = 0; n < 4; n++) sessions.push(await claim(await add()));
    const [a1, a2, b, a3] = sessions;
    const take = (session, more) =>
      call("takelock", { session_id: session.id, name: "landing", group: session === b ? "b" : "a", ...more });
    const holders = async (...some) => {
      const held = [];
      for (const session of some) held.push((await take(session)).held);
      return held;
    };
    expect(await holders(a1, a2, b, a3)).toEqual([true, true, false, false]);
    expect((await take(b, { name: "another" })).held).toBe(true);
    await take(a1, { memo: ["1.0.1"] });
    await refused(take(b, { memo: [] }), "conflict", "Only the holder");

    await finish(a1, "timed_out");
    await refused(take(a1, { memo: [] }), "conflict", "no longer running");
    expect(await holders(b, a3)).toEqual([false, false]);
    await call("releaselock", { session_id: a2.id, name: "landing" });
    expect(await take(b)).toEqual({ held: true, memo: ["1.0.1"] });
    expect(await take(a3)).toEqual({ held: false, memo: null });
  });

  it("takes a repo_url that git can only read as an address, with no credentials in it", async () => {
    const { call } = await start();
    const set = (repo_url) => call("updateproject", { id: "shop", repo_url });
    for (const url of [
      "git@example.com:a/b.git",
      "ssh://git@example.com:22/b",
      "https://example.com/b",
      "/srv/b.git",
    ]) {
      expect((await set(url)).project.repo_url).toBe(url);
    }
    for (const url of [
      "--upload-pack=x",
      "ext::sh -c x",
      "../b",
      "https://key@example.com/b",
      "ssh://a:b@c/d",
      "/a\nb",
    ]) {
      await refused(set(url), "invalid", "repo_url");
    }
  });
});
