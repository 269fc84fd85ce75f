import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { serveBoard } from "../../src/server/serve.js";
import { makeCrew } from "../support/crew.js";
import { git } from "../support/scratch.js";

/** Puts the crew's board behind a relay on loopback, whose `tamper` may change each reply or call. */
async function behindRelay(crew) {
  const board = await serveBoard({ board: crew.api, port: 0 });
  const relay = { tamper: (_action, forward) => forward() };
  const http = createServer(async (request, response) => {
    const body = await text(request).catch(() => "");
    const action = request.url.split("/").at(-1);
    const headers = { authorization: request.headers.authorization, "content-type": "application/json" };
    const reply = await relay.tamper(action, async () => {
      try {
        const answer = await fetch(`${board.url}${request.url}`, { method: "POST", headers, body });
        return { status: answer.status, body: await answer.text() };
      } catch {
        // The board closes at the test's end, while a daemon may still be calling.
        return { status: 502, body: "" };
      }
    });
    response.writeHead(reply.status, { "content-type": "application/json" }).end(reply.body);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(async () => {
    http.close().closeAllConnections();
    await board.close();
  });
  const env = {
    CREW_BOARD_URL: `http://127.0.0.1:${http.address().port}`,
    CREW_BOARD_TOKEN: crew.home.operatorToken(),
  };
  return Object.assign(relay, { options: { env } });
}

it("cancels and cleans nothing while the board answers 500 or half a page, and delivers the result later", async () => {
  const crew = await makeCrew({ agent: { Write: 'echo "[$CREW_BOARD_TOKEN]" > a.md; hold write; pass' } });
  const relay = await behindRelay(crew);
  const id = await crew.add("Outage", { workflow: "docs" });
  await crew.tick([], relay.options);
  await crew.held("write");

  let refused = 0;
  relay.tamper = async () =>
    ++refused % 2 ? { status: 500, body: "Oops" } : { status: 200, body: '{"ok":true,"ready_ta' };
  crew.release("write");
  const blind = await crew.run("dispatch", "--tick", relay.options);
  expect([blind.code, blind.stdout]).toEqual([1, ""]);
  await expect.poll(() => refused).toBeGreaterThan(8);
  expect([await crew.status(id), existsSync(join(crew.repo, ".worktrees", id, "a.md"))]).toEqual(["running", true]);

  // From here every call takes effect, and every other reply is lost on its way back.
  let replies = 0;
  relay.tamper = async (action, forward) => {
    const reply = await forward();
    return action === "finishsession" && ++replies % 2 ? { status: 502, body: "" } : reply;
  };
  await expect.poll(() => crew.status(id)).toBe("done");
  await crew.idle(id);
  expect(await crew.trail(id)).toEqual(["Triage", "Write", "Review", "Integrate"].map((step) => `${step} completed`));
  expect([crew.calls(id, "Write"), git(crew.repo, "show", "main:a.md")]).toEqual([1, "[]"]);
});

/** Lets every call take effect, and loses each reply for which `lose` says so. */
const losing = (lose) => async (action, forward) => {
  const reply = await forward();
  return lose(action) ? { status: 502, body: "" } : reply;
};

it("starts a task in the one session, although the replies to its claim and to its hand-over are lost", async () => {
  const crew = await makeCrew({ agent: { Triage: "hold triage" } });
  const relay = await behindRelay(crew);
  // The client itself makes three attempts at a call.
  const toLose = { claimtask: 3, heartbeat: 3 };
  relay.tamper = losing((action) => action in toLose && toLose[action]-- > 0);
  const id = await crew.add("Unheard");
  expect((await crew.tick([], relay.options)).errors).toEqual([]);
  await crew.held("triage");
  expect(await crew.trail(id)).toEqual(["Triage running"]);
});

it("gives back, at no cost to the task, a claim that is never answered", async () => {
  const crew = await makeCrew({ agent: { Triage: "hold triage" }, config: { maxConsecutiveFailures: 1 } });
  const relay = await behindRelay(crew);
  const id = await crew.add("Unheard");
  let deaf = true;
  relay.tamper = async (action, forward) => {
    deaf &&= action !== "finishsession";
    return losing(() => deaf && action === "claimtask")(action, forward);
  };
  const daemon = await crew.daemon(relay.options);
  await expect.poll(() => daemon.stderr).toContain("did not complete claimtask");
  await crew.held("triage");
  expect(await crew.trail(id)).toEqual(["Triage paused", "Triage running"]);
});

it("retries past the cap, with a warning, on a board that omits the retry counts", async () => {
  const crew = await makeCrew({ agent: { Triage: "exit 1" }, config: { maxConsecutiveFailures: 1 } });
  const relay = await behindRelay(crew);
  relay.tamper = async (_action, forward) => {
    const { status, body } = await forward();
    return { status, body: JSON.stringify(JSON.parse(body), (key, value) => (key === "retry" ? undefined : value)) };
  };
  const id = await crew.add("Uncounted");
  await crew.tick(["--wait"], relay.options);
  const { stderr } = await crew.run("dispatch", "--tick", "--wait", relay.options);
  expect(stderr).toContain("the caps are inert");
  expect(await crew.trail(id)).toEqual(["Triage failed", "Triage failed"]);
  await crew.tick();
  expect(await crew.status(id)).toBe("parked");
});
