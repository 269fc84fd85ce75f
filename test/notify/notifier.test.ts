import { readdirSync, readFileSync } from "node:fs";
import { expect, it, onTestFinished, vi } from "vitest";
import { toMessage } from "../../src/notify/message.js";
import { Notifier } from "../../src/notify/notifier.js";
import { send } from "../../src/notify/sender.js";
import { openHome } from "../../src/settings/home.js";
import { parseSettings } from "../../src/settings/load.js";
import { startBoard } from "../board/fixture.js";
import { scratch } from "../support/scratch.js";
import { startReceiver } from "./receiver.js";

const receiverOf = (entry) => parseSettings({ notify: [entry] }, "crew.json").notify[0];
const messages = (receiver) => receiver.taken.map(({ message }) => message);

async function outbox(notify, { transport, providers } = {}) {
  const board = await startBoard(transport);
  const home = openHome(scratch("home"));
  // The board's clock stands still, and must be later than the settings file.
  board.clock.advance((Date.now() - Date.parse(board.clock.in(0))) / 1000 + 60);
  const logged = [];
  const log = { warn: (...parts) => logged.push(parts.at(-1)), info: () => {} };
  const sender = { home, log, api: board.api, settings: parseSettings({ notify, providers }, "crew.json") };
  return {
    ...board,
    logged,
    sender,
    park: async (message) => board.call("parktask", { id: (await board.add()).id, message, after: null }),
    /** One process's try, after any backoff has run out. */
    async round(seconds = 600) {
      board.clock.advance(seconds);
      const notifier = new Notifier();
      notifier.wake(sender);
      await notifier.finish();
    },
  };
}

it.each(["in process", "over HTTP"])("tells once of each thing that a person should hear, %s", async (transport) => {
  const [all, some] = [await startReceiver(), await startReceiver()];
  const notify = [
    { kind: "webhook", url: all.url },
    { kind: "webhook", id: "some", url: some.url, on: ["asked"] },
  ];
  const providers = [{ id: "mine", kind: "command", command: "true", dailyBudgetUsd: 1 }];
  const box = await outbox(notify, { transport, providers });
  const task = await box.add();
  const landing = await box.claim(task, "Integrate");
  const landed = { events: [{ type: "landed", message: "Landed." }], usage: { costUsd: 3, provider: "mine" } };
  await box.finish(landing, "completed", landed);
  await box.finish(landing, "completed", landed);
  await box.attempt(task, "QA", "paused", { pending: { kind: "question", message: "Which?" } });
  await box.attempt(await box.add(), "Build", "failed", { park: "Over budget." });
  await box.park("Three failures.");
  await box.call("parktask", { id: (await box.add()).id, message: "Parked by hand." });
  await box.call("updateconfig", { key: "dailyBudgetUsd", value: "2" });
  for (let repeat = 0; repeat < 2; repeat++) {
    await box.call("pauseprovider", { provider: "mine", cause: "login", message: "expired" });
    await Promise.all([box.round(0), box.round(0)]);
  }
  expect(all.taken.map(({ type, provider, message }) => [type, provider, message])).toEqual([
    ["landed", null, "Landed."],
    ["asked", null, "Which?"],
    ["parked", null, "Over budget."],
    ["parked", null, "Three failures."],
    ["provider_paused", "mine", "The provider mine is not logged in (expired)."],
    ["budget_reached", null, "Today's spend is $3.00, and dailyBudgetUsd is 2."],
    ["budget_reached", "mine", "Today's spend is $3.00, and dailyBudgetUsd is 1."],
  ]);
  expect(some.taken).toMatchObject([{ title: `Needs you: Fix the footer (shop ${task.id.slice(0, 8)})` }]);
});

it("keeps notices through an outage of any length, backs off, and heeds Retry-After", async () => {
  const receiver = await startReceiver(() => 429);
  const box = await outbox([{ kind: "webhook", url: receiver.url }]);
  await box.park("one");
  await box.round();
  await box.round(89);
  expect(receiver.seen).toHaveLength(1);
  for (const status of [404, 500, "reset", 500, 500]) {
    receiver.answer = () => status;
    await box.round(7 * 86_400);
    await box.park(`after ${status}`);
  }
  receiver.answer = () => 200;
  await box.round(31);
  expect(receiver.taken).toEqual([]);
  await box.round(1);
  expect(messages(receiver)).toEqual(["one", "after 404", "after 500", "after reset", "after 500", "after 500"]);
  expect(box.logged).toEqual([expect.stringContaining("Cannot notify webhook: it answered HTTP 429")]);
});

it.each([
  [400, 1],
  [403, 4],
])("drops only the messages that always get %i", async (status, rounds) => {
  const receiver = await startReceiver(({ message }) => (message === "bad" ? status : 200));
  const box = await outbox([{ kind: "webhook", url: receiver.url }]);
  for (const message of ["bad", "bad", "good", "better"]) await box.park(message);
  for (let round = 0; round < rounds; round++) await box.round();
  expect(messages(receiver)).toEqual(["good", "better"]);
  expect(box.logged.filter((line) => line.endsWith("Dropped."))).toHaveLength(2);
});

it("serves one receiver while another hangs, and hands the hung notice on when it stops", async () => {
  const [hung, live] = [await startReceiver(() => "hang"), await startReceiver()];
  const box = await outbox([
    { kind: "webhook", id: "hung", url: hung.url, timeoutMs: 600_000 },
    { kind: "webhook", url: live.url },
  ]);
  const notifier = new Notifier();
  for (const message of ["one", "two"]) {
    await box.park(message);
    notifier.wake(box.sender);
    await expect.poll(() => messages(live).at(-1)).toBe(message);
  }
  await notifier.stop();
  hung.answer = () => 200;
  await box.round(0);
  expect(messages(hung)).toEqual(["one", "two"]);
});

it("gives a killed sender's notice to the next one when its lease ends", async () => {
  const receiver = await startReceiver();
  const box = await outbox([{ kind: "webhook", url: receiver.url }]);
  await box.round();
  await box.park("one");
  await box.call("claimnotices", { receiver: "webhook", types: ["parked"], lease_ms: 70_000 });
  await box.round(69);
  expect(receiver.seen).toEqual([]);
  await box.round(1);
  expect(messages(receiver)).toEqual(["one"]);
});

const HOSTILE = '@everyone <!channel> <@U1> ``` [x](http://a.example) $(touch pwned) "\r\nX-Evil: 1\0\u001b[2J';
const hostile = (message = HOSTILE) =>
  toMessage({ id: 1, type: "parked", message, task: { id: "3f2a", title: HOSTILE, project: "shop" }, provider: null });

async function posted(kind, message, more) {
  const receiver = await startReceiver();
  const result = await send(null, receiverOf({ kind, url: receiver.url, ...more?.(receiver) }), message, {});
  expect(result).toEqual({ kind: "delivered" });
  expect(JSON.stringify(receiver.seen[0].headers)).not.toMatch(/evil|everyone/i);
  return receiver.seen[0];
}

it.each([HOSTILE, "<`語😀".repeat(4000)])("leaves text inert, within each service's limit (%#)", async (text) => {
  const slack = (await posted("slack", hostile(text))).body;
  expect(JSON.stringify(slack)).not.toMatch(/[<>]/);
  expect(slack.blocks.map(({ text }) => [text.type, text.text.length <= 3000])).toEqual(
    Array(2).fill(["plain_text", true]),
  );

  const discord = (await posted("discord", hostile(text))).body;
  expect(discord.allowed_mentions).toEqual({ parse: [] });
  expect(discord.content.match(/``+/g)).toEqual(["```", "```"]);
  expect(discord.content).toMatch(/^```\n.*crew why 3f2a\n```$/s);
  expect(discord.content.length).toBeLessThanOrEqual(2000);

  const ntfy = await posted("ntfy", hostile(text));
  expect(ntfy).toMatchObject({ path: "/hooks/", body: { topic: "s3cret-path", priority: 4 } });
  expect(Buffer.byteLength(ntfy.body.message)).toBeLessThanOrEqual(4096);
});

it("takes credentials from the URL or a variable, and names a variable that is unset", async () => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("HOOK_TOKEN", "tk_1");
  const basic = await posted("webhook", hostile(), ({ url }) => ({ url: url.replace("//", "//me:p%40ss@") }));
  expect(basic.headers.authorization).toBe(`Basic ${btoa("me:p@ss")}`);
  const bearer = await posted("ntfy", hostile(), () => ({ tokenEnv: "HOOK_TOKEN" }));
  expect(bearer.headers.authorization).toBe("Bearer tk_1");
  const unset = await send(null, receiverOf({ kind: "slack", urlEnv: "NO_SUCH_HOOK" }), hostile(), {});
  expect(unset).toMatchObject({ kind: "down", problem: expect.stringContaining("NO_SUCH_HOOK is not set") });
});

it("gives a command the text on stdin and in variables, where no shell reads it", async () => {
  const home = openHome(scratch("home"));
  const command = 'cat > in.json; printf %s "$CREW_NOTICE_TITLE" > title';
  expect(await send(home, receiverOf({ kind: "command", command }), hostile(), {})).toEqual({ kind: "delivered" });
  expect(JSON.parse(readFileSync(home.path("in.json"), "utf8"))).toEqual(hostile());
  expect(readFileSync(home.path("title"), "utf8")).toContain('$(touch pwned) " X-Evil: 1');
  expect(readdirSync(home.root)).not.toContain("pwned");
});
