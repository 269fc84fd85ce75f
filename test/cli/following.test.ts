import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { getTranscript } from "../../src/app/actions/evidence.js";
import { askRemote } from "../../src/app/connect.js";
import { runningDaemon } from "../../src/app/running-daemon.js";
import { transcriptFile } from "../../src/task/transcript.js";
import { makeCrew } from "../support/crew.js";

it("tells of each step under --wait, then shows every attempt with nothing raw in it", async () => {
  const Review = String.raw`if [ $N = 1 ]; then printf 'Bad.\033]0;x\007\n'; fail; else pass; fi`;
  const crew = await makeCrew({ agent: { Review } });
  const id = await crew.add("Clear\u001b[2J the screen");
  const tick = await crew.run("dispatch", "--tick", "--wait");
  expect(tick.stdout).toMatch(/started +Triage/);
  expect(tick.stderr.match(/(Build|Review|Integrate) (started|completed|rejected)|Done/g)).toEqual([
    ...["Build started", "Build completed", "Review started", "Review rejected"],
    ...["Build started", "Build completed", "Review started", "Review completed"],
    ...["Integrate started", "Integrate completed", "Done"],
  ]);

  const [show, logs, list, diff] = await Promise.all([
    crew.run("show", id),
    crew.run("logs", id),
    crew.run("list"),
    crew.run("diff", id),
  ]);
  expect(show.stdout).toMatch(/Capture +skipped[\s\S]*Review +rejected[\s\S]*Build \(2\) +completed, unverified/);
  expect(logs.stdout).toContain("Bad.\\u001b]0;x\\u0007");
  expect(list.stdout).toMatch(/done .*Clear\\u001b\[2J the screen/);
  expect([diff.stderr, diff.stdout]).toEqual([
    expect.stringContaining("Landed as"),
    expect.stringContaining(`+++ b/${id}.txt`),
  ]);
  expect([tick.stdout, tick.stderr, show.stdout, logs.stdout, list.stdout].join("")).not.toMatch(/[^\P{Cc}\n]/u);
});

it("follows a daemon's work from a home that has nothing but its address and a token", async () => {
  const crew = await makeCrew({
    project: { simultaneity: 1 },
    agent: { Build: "echo draft > new.txt; hold build; echo Built.; pass" },
  });
  const { url } = await crew.daemon();
  const { secret } = await crew.api.call("createtoken", { name: "laptop", scope: "operator" });
  const env = { CREW_HOME: join(crew.stage, "laptop"), CREW_BOARD_URL: url, CREW_BOARD_TOKEN: secret, PATH: "" };
  const id = await crew.add("Far away");
  await crew.held("build");
  const second = await crew.add("Next");

  const [status, why, localWhy, diff, takeover] = await Promise.all([
    crew.run("status", { env }),
    crew.run("why", second, { env }),
    crew.run("why", second),
    crew.run("diff", id, { env }),
    crew.run("takeover", id, { env }),
  ]);
  expect(status.stdout).toMatch(/daemon +running[\s\S]*Build .* scripted +Far away/);
  expect(why.stdout).toMatch(/runs 1 task at a time\.\n.*crew project set shop simultaneity 2\n$/);
  expect(localWhy).toEqual(why);
  expect(diff.stdout).toContain("+draft");
  expect([takeover.code, await crew.status(id)]).toEqual([1, "running"]);

  await crew.api.call("canceltask", { id: second });
  const logs = crew.start("logs", "-f", id, { env });
  await expect.poll(() => logs.stdout).toContain("Map completed");
  crew.release("build");
  expect(await logs.ended).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Built\.[\s\S]*Integrate completed/),
  });
});

it("works an explanation out here when the board lacks the action", async () => {
  const crew = await makeCrew({ project: { quiesced: true } });
  const task_id = await crew.add("Held");
  await expect(crew.api.call("explaintasks", { task_id })).rejects.toMatchObject({ code: "not_found" });
  const { explanations } = await askRemote(crew.home, crew.api, "explaintasks", { task_id });
  expect(explanations).toMatchObject([{ code: "project_paused", fix: "crew resume shop" }]);
});

it("pages a transcript by whole lines, past a torn one, with no entry lost or repeated", async () => {
  const { home, api, add } = await makeCrew();
  const task_id = await add("Talks");
  const line = (text) => `${JSON.stringify({ at: "", task_id, session_id: "", step: "Map", type: "text", text })}\n`;
  const texts = Array.from({ length: 40 }, (_, index) => `${index} ${"語".repeat(10_000)}`);
  mkdirSync(home.evidence(task_id), { recursive: true });
  writeFileSync(transcriptFile(home, task_id), `{"torn\n${texts.map(line).join("")}${line("last").slice(0, 20)}`);

  const first = await getTranscript(home, api, { task_id, cursor: 0 });
  const second = await getTranscript(home, api, { task_id, cursor: first.next_cursor });
  appendFileSync(transcriptFile(home, task_id), line("last").slice(20));
  const third = await getTranscript(home, api, { task_id, cursor: second.next_cursor });
  expect([first.more, second.more]).toEqual([true, false]);
  expect([first, second, third].flatMap(({ entries }) => entries.map(({ text }) => text))).toEqual([...texts, "last"]);
});

it("does not take a killed daemon's file for a running daemon", async () => {
  const crew = await makeCrew();
  const daemon = await crew.daemon();
  expect(runningDaemon(crew.home)).toEqual({ pid: daemon.child.pid, url: daemon.url });
  daemon.child.kill("SIGKILL");
  await daemon.ended;
  expect(runningDaemon(crew.home)).toBe(null);
});
