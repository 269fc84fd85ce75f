import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { startReceiver } from "../notify/receiver.js";
import { makeCrew } from "../support/crew.js";

it("lands a task while the receiver is down, and tells of it once after a restart", async () => {
  const receiver = await startReceiver(() => "reset");
  const settings = { notify: [{ kind: "webhook", urlEnv: "HOOK" }] };
  const crew = await makeCrew({ settings, env: { HOOK: receiver.url } });
  const id = await crew.add("Fix the footer");
  const first = await crew.daemon();
  await expect.poll(() => crew.status(id)).toBe("done");
  await expect.poll(() => first.stderr).toContain("Cannot notify webhook");

  const token = (await crew.api.call("createtoken", { name: "scraper", scope: "metrics" })).secret;
  const metrics = await (await fetch(`${first.url}/metrics`, { headers: { authorization: `Bearer ${token}` } })).text();
  expect(metrics).toMatch(/^crew_ticks_total [1-9]/m);
  expect(metrics).toContain("crew_receivers_failing 1");
  await first.stop();
  const { receivers } = JSON.parse((await crew.run("notify", "list", "--json")).stdout);
  expect(receivers).toMatchObject([{ id: "webhook", owed: 1, problem: expect.stringContaining("not be reached") }]);

  receiver.answer = () => 200;
  const second = await crew.daemon();
  await expect.poll(() => receiver.taken).toMatchObject([{ type: "landed", task: { id } }]);
  await second.stop();
  await crew.tick();
  expect(receiver.taken).toHaveLength(1);
  expect(readFileSync(crew.home.logFile, "utf8") + first.stderr).not.toContain("s3cret");
});

it("notifies from ticks alone, and spares a new receiver the history", async () => {
  const receiver = await startReceiver();
  const crew = await makeCrew({ processes: true, agent: { Triage: "exit 1" }, config: { maxConsecutiveFailures: 1 } });
  await crew.api.call("pauseprovider", { provider: "other", cause: "login", message: "expired" });
  const id = await crew.add("Fix the footer");
  await crew.tick();
  crew.configure({ notify: [{ kind: "webhook", url: receiver.url }] });
  await crew.tick(["--dry-run"]);
  expect(receiver.seen).toEqual([]);
  await crew.tick([]);
  expect(receiver.taken).toMatchObject([{ type: "parked", task: { id } }]);
});

it("tries each receiver on request, and shows no URL", async () => {
  const [good, bad] = [await startReceiver(), await startReceiver(() => 404)];
  const notify = [
    { kind: "slack", url: good.url },
    { kind: "discord", url: bad.url },
    { kind: "command", command: "echo no display; exit 3" },
  ];
  const crew = await makeCrew({ settings: { notify } });
  expect(await crew.run("notify", "test")).toEqual({
    code: 1,
    stdout:
      "slack: delivered\ndiscord: failed: it answered HTTP 404; check its URL and token.\n" +
      "command: failed: its command exited with code 3.\n",
    stderr: "no display\n",
  });
});
