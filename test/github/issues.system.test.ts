import { join } from "node:path";
import { expect, it } from "vitest";
import { makeCrew } from "../support/crew.js";
import { git, makeRepo, scratch, writeFiles } from "../support/scratch.js";
import { describeWithGitHub } from "./description.js";
import { crewOnGitHub, startGitHub, TOKEN } from "./stand-in.js";

const LONG = { timeout: 600_000 };
/** With no disk large enough, tasks are filed and none starts. */
const idle = { project: { issue_label: "crew" }, settings: { minFreeDiskMb: 2 ** 40 } };
const tasksOf = async (crew) => (await crew.api.call("listtasks", { limit: 1000 })).tasks;

describeWithGitHub("issues as tasks", () => {
  it("files 250 issues once, through a rate limit and half a page", LONG, async () => {
    const { crew, github } = await crewOnGitHub(idle);
    const titles = Array.from({ length: 250 }, (_, index) => `Issue ${index + 1}`);
    for (const title of titles.slice(0, 200)) github.issue(title);
    await crew.tick(["--dry-run"]);
    expect(github.requests).toEqual([]);
    await crew.tick();
    expect(await tasksOf(crew)).toHaveLength(200);

    // The second page is full and stays as it is, so its ETag says nothing of the third.
    for (const title of titles.slice(200)) github.issue(title);
    github.trouble = (line) => line.includes("page=3") && { cut: true };
    expect((await crew.tick()).warnings).toEqual([expect.stringContaining("cut short")]);
    expect((await tasksOf(crew)).filter(({ status }) => status === "queued")).toHaveLength(200);

    const secondary = {
      status: 403,
      headers: { "retry-after": "1" },
      message: "You have exceeded a secondary rate limit.",
    };
    github.trouble = (line) => line.includes("graphql") && secondary;
    expect((await crew.tick()).warnings).toEqual([expect.stringContaining("rate limit")]);
    github.trouble = () => undefined;
    await expect.poll(async () => (await crew.tick()).warnings).toEqual([]);
    expect((await tasksOf(crew)).map(({ title }) => title)).toEqual(titles);

    github.requests.length = 0;
    await crew.tick();
    expect(github.requests.map(({ status }) => status)).toEqual([304, 304, 304]);
    expect(await tasksOf(crew)).toHaveLength(250);

    const headers = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": String(Math.floor(Date.now() / 1000) + 3000) };
    github.trouble = () => ({ status: 403, headers });
    github.requests.length = 0;
    await crew.tick();
    expect((await crew.tick()).warnings).toEqual([expect.stringContaining("rate limit")]);
    expect(github.requests).toHaveLength(1);
  });

  it("takes only what somebody with write access has vouched for, and keeps issue and task in step", LONG, async () => {
    const { crew, github } = await crewOnGitHub(idle);
    const good = github.issue("Good", {
      body: "As labelled. `<!-- kept -->`",
      labels: ["crew", "bug", "priority: low"],
    });
    github.label(good, "workflow:spec", "reader");
    const long = github.issue("Long", { body: "word ".repeat(2000) });
    github.issue("By a template", { by: "stranger" });
    github.issue("By a triager", { by: "reader" });
    github.label(github.issue("By an app", { labels: [] }), "crew", "maya", "Bot");
    const edited = github.issue("Edited", { body: "Harmless." });
    github.edit(edited, { body: "Changed." });
    github.edit(github.issue("Renamed"), { title: "Changed" });
    const imported = github.issue("Imported");
    const exported = [{ number: imported.number, title: "Imported", url: imported.html_url, state: "OPEN" }];
    writeFiles(crew.stage, { "issues.json": JSON.stringify(exported) });
    await crew.run("import", join(crew.stage, "issues.json"));
    // The refused comment on the edited issue keeps none after it from being read.
    github.issue("Last");
    github.trouble = (line) => line.startsWith("POST /issues") && { status: 403, message: "Resource not accessible" };
    expect((await crew.tick()).warnings).toEqual([expect.stringContaining("HTTP 403")]);
    github.trouble = () => undefined;
    const [, first, second, ...rest] = await tasksOf(crew);
    expect(rest).toMatchObject([{ title: "Last" }]);
    expect(first).toMatchObject({
      workflow: "bugfix",
      priority: "low",
      description: `${good.body}\n\nFrom ${good.html_url}`,
    });
    expect((await crew.task(second.id)).brief).toBe(long.body.trim());

    github.edit(good, { body: "Edited later." });
    await crew.api.call("parktask", { task_id: second.id, message: "Ask @maya" });
    await crew.tick();
    await crew.tick();
    expect((await crew.task(first.id)).description).toBe(first.description);
    expect(edited.comments.map(({ body }) => body)).toEqual([expect.stringContaining("edited after it was labelled")]);
    expect(long.comments.map(({ body }) => body)).toEqual([expect.stringMatching(/is parked.*Ask @\u200Bmaya/s)]);

    for (const issue of [good, edited]) github.label(issue, "crew", "maya");
    long.state = "closed";
    await crew.tick();
    expect((await crew.task(first.id)).description).toContain("Edited later.");
    expect((await tasksOf(crew)).slice(2).map(({ title, status }) => `${title} ${status}`)).toEqual([
      "Long cancelled",
      "Last queued",
      "Edited queued",
    ]);
    expect((await crew.get(first.id)).events.filter(({ type }) => type === "note")).toEqual([]);

    await crew.api.call("updateproject", { id: "shop", env: ["STAND_IN_TOKEN"] });
    github.requests.length = 0;
    expect((await crew.tick()).warnings).toEqual([expect.stringContaining("passed to agents or commands")]);
    expect(github.requests).toEqual([]);
  });

  it("does not cancel a task whose issue was closed as its branch landed", LONG, async () => {
    const { crew, github } = await crewOnGitHub({ project: { delivery: "branch", issue_label: "crew" } });
    const issues = ["Merged", "Altered"].map((title) => github.issue(title, { labels: ["crew", "docs"] }));
    await crew.drain();
    const [merged, altered] = (await tasksOf(crew)).map(({ id }) => id);
    github.land(`task/${merged}`, "squash");
    await crew.run("landed", altered, github.push("main", { "elsewhere.md": "In other words.\n" }));
    for (const issue of issues) issue.state = "closed";
    await crew.drain();
    expect((await tasksOf(crew)).map(({ status }) => status)).toEqual(["done", "done"]);
  });

  it("chooses pull requests for a protected target, with the token that gh has", LONG, async () => {
    const repo = makeRepo();
    const github = await startGitHub(repo);
    const bin = scratch("bin");
    const gh = (line) =>
      writeFiles(bin, { gh: `#!/bin/sh\n[ "$*" = "auth token --hostname 127.0.0.1" ] && ${line}\n` });
    const settings = { github: { apiUrl: github.apiUrl } };
    const crew = await makeCrew({ repo, project: null, settings, env: { PATH: `${bin}:${process.env.PATH}` } });
    async function add() {
      const { stdout, stderr } = await crew.run("project", "add", repo, "--json");
      await crew.api.call("deleteproject", { id: "shop" });
      return [JSON.parse(stdout).project.delivery, stderr];
    }
    gh("exit 1");
    expect(await add()).toEqual([
      "squash",
      expect.stringMatching(/Cannot tell whether main is protected.*no\sGitHub\stoken/s),
    ]);
    gh(`echo ${TOKEN}`);
    expect(await add()).toEqual(["pr", expect.stringContaining("is protected on GitHub")]);
    github.protected = false;
    expect(await add()).toEqual(["squash", expect.not.stringContaining("protected")]);
    expect(git(repo, "status", "--porcelain")).toBe("");
  });
});
