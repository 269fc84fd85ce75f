import { expect, it, onTestFinished, vi } from "vitest";
import { COUNTED_STEPS } from "../../src/api/actions/state.js";
import { renderMetrics } from "../../src/server/prometheus.js";
import { TickStats } from "../../src/server/tick-stats.js";
import { openHome } from "../../src/settings/home.js";
import { loadCatalog } from "../../src/workflow/load.js";
import { startBoard } from "../board/fixture.js";
import { scratch } from "../support/scratch.js";

const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } });

it("is healthy until a tick is five minutes late or the board fails, and asks for no token", async () => {
  const { url, board, call, clock } = await startBoard("over HTTP");
  const health = async () => {
    const reply = await fetch(`${url}/healthz`);
    return [reply.status, await reply.json()];
  };
  expect(await health()).toEqual([200, { ok: true, status: "ok" }]);
  onTestFinished(() => vi.useRealTimers());
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 9 * 60_000 });
  expect(await health()).toEqual([503, { ok: false, status: "stalled" }]);
  clock.advance((Date.now() - Date.parse(clock.in(0))) / 1000);
  await call("acknowledge_poll");
  expect(await health()).toEqual([200, { ok: true, status: "ok" }]);
  await board.close();
  expect(await health()).toEqual([503, { ok: false, status: "board_failed" }]);
});

it("counts tasks, sessions and spend, with no name or text of anybody's", async () => {
  const board = await startBoard("over HTTP");
  const task = await board.add({ title: "secret title", workflow: "secret-flow" });
  const session = await board.claim(task, "Build", { provider: "secret-provider" });
  board.clock.advance(90);
  await board.finish(session, "completed", { notes: "secret", usage: { costUsd: 1.5, inputTokens: 70 } });
  await board.attempt(task, "Review", "completed", { skipped: true, usage: { costUsd: 9, notional: true } });
  for (const step of ["secret one", "secret two"]) await board.attempt(task, step, "failed");
  await board.add({ deps: [task.id] });
  await board.update(await board.add(), { state: "done" });
  await board.call("canceltask", { id: (await board.add()).id });
  await board.call("pauseprovider", { provider: "secret-provider", cause: "login", message: "secret" });

  const { secret } = await board.call("createtoken", { name: "scraper", scope: "metrics" });
  const scrape = async () => (await fetch(`${board.url}/metrics`, bearer(secret))).text();
  const text = await scrape();
  expect(text).not.toMatch(/secret|shop/);
  expect(text).toMatch(/^crew_session_seconds_total\{step="Build",outcome="completed"\} (89\.9|90)/m);
  const failures = 'crew_sessions_total{step="other",outcome="failed"} 2';
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      'crew_tasks{status="queued"} 1',
      'crew_tasks{status="blocked"} 1',
      'crew_tasks{status="parked"} 0',
      "crew_tasks_done_total 1",
      failures,
      'crew_spend_usd_total{step="Build",outcome="completed"} 1.5',
      'crew_spend_usd_total{step="Review",outcome="skipped"} 0',
      'crew_input_tokens_total{step="Build",outcome="completed"} 70',
      "crew_spend_today_usd 1.5",
      'crew_providers_paused{cause="login"} 1',
    ]),
  );
  await board.call("deleteproject", { id: "shop" });
  expect(await scrape()).toContain(failures);
});

it("lets a metrics token scrape and do nothing else", async () => {
  const { url, call } = await startBoard("over HTTP");
  const { secret } = await call("createtoken", { name: "scraper", scope: "metrics" });
  expect((await fetch(`${url}/metrics`)).status).toBe(401);
  expect((await fetch(`${url}/events`, bearer(secret))).status).toBe(403);
  expect((await fetch(`${url}/api/listtasks`, { method: "POST", ...bearer(secret) })).status).toBe(403);
});

it("reports tick time and waits, and a wait that has ended as zero", async () => {
  const { call } = await startBoard();
  const pulse = new TickStats();
  const wait = (code) => ({ action: "wait", code });
  pulse.record({ decisions: [wait("low_disk")], errors: [] }, 250);
  pulse.record({ decisions: [wait("backoff"), wait("backoff"), wait("running")], errors: [] }, 500);
  const { text } = await renderMetrics(await call("getstats"), pulse);
  expect(text.match(/^crew_(tasks_waiting|tick_seconds).*/gm)).toEqual([
    'crew_tasks_waiting{reason="low_disk"} 0',
    'crew_tasks_waiting{reason="backoff"} 2',
    "crew_tick_seconds_total 0.75",
  ]);
});

it("counts each step of the shipped workflows under its own name", () => {
  const shipped = loadCatalog(openHome(scratch("home"))).workflows.flatMap(({ steps }) =>
    steps.map(({ name }) => name),
  );
  expect(COUNTED_STEPS).toEqual(expect.arrayContaining(shipped));
});
