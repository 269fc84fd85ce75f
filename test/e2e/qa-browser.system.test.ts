import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, it, onTestFinished } from "vitest";
import { identify, isAlive, listProcesses, signalProcess } from "../../src/system/process-table.js";
import { agentCli, agentClisInstalled, HOW_TO_GET_AGENT_CLIS } from "../support/agent-clis.js";
import { makeCrew } from "../support/crew.js";
import { startModelServer } from "../support/model-server.js";
import { describeWith } from "../support/needs.js";
import { commit, makeRepo, scratch } from "../support/scratch.js";
import { describeWithBrowser, PREVIEW, serve, shopFiles } from "../support/web-app.js";

describeWithBrowser("QA in a browser", () => {
  describeWith(agentClisInstalled, HOW_TO_GET_AGENT_CLIS, "by way of a real agent CLI", () => {
    it("walks an idle playtest's journey, tries to file more than its cap, and gets exactly the cap", async () => {
      const server = await startModelServer(({ results }) => {
        const shot = /screenshots\/\S+\.png/.exec(results.join("\n"))?.[0];
        const findings = [1, 2, 3, 4].map((n) => ({ title: `Finding ${n}`, description: `See ${shot}` }));
        return [
          { shell: "cat index.html server.mjs" },
          { tool: "browser_open" },
          { tool: "browser_type", input: { name: "Your name", text: "Ada" } },
          { tool: "browser_click", input: { name: "Buy tea" } },
          { tool: "browser_screenshot", input: { label: "the cart" } },
          { text: `\`\`\`filings\n${JSON.stringify(findings)}\n\`\`\`\nVERDICT: FAIL` },
        ];
      });
      onTestFinished(() => server.close());
      const { provider, env } = agentCli("claude", server);
      const crew = await makeCrew({
        files: shopFiles(),
        project: { preview: PREVIEW },
        settings: { providers: [provider] },
        config: { "playtest.shop.journeys": "## Buy tea\nGive your name, then buy.", "playtest.shop.max_filings": 2 },
        env,
      });
      const list = async () => (await crew.api.call("listtasks", {})).tasks;
      await crew.tick();
      if ((await list())[0].state === "todo") await crew.tick();

      const [playtest, ...filed] = await list();
      expect(await crew.trail(playtest.id)).toEqual(["QA completed"]);
      expect(playtest.state).toBe("done");
      expect(filed).toMatchObject([1, 2].map((n) => ({ title: `Finding ${n}`, filed_by: "hazel", state: "todo" })));
      const cited = /^- (\/.*01-the-cart\.png)$/m.exec(filed[0].description)[1];
      expect(existsSync(cited)).toBe(true);

      const last = server.requests.at(-1);
      expect(last.text).toMatch(/Give your name, then buy.*The first-timer/s);
      expect(last.results[0]).toContain("No such tool");
      expect(last.results[3]).toContain("1 tea for Ada");
      expect(last.images).toHaveLength(1);
      const offered = last.body.tools.filter((tool) => !tool.defer_loading).map(({ name }) => name);
      expect(offered).toEqual(Array(8).fill(expect.stringContaining("browser_")));
    });
  });

  it("gives two tasks a preview each, and leaves nothing of either, even when one worker is killed", async () => {
    const pids = scratch("pids");
    const crew = await makeCrew({
      files: { ...shopFiles({ pids }), "index.html": "one" },
      project: { preview: PREVIEW },
      agent: { QA: 'hold "$TITLE"; pass' },
    });
    const other = makeRepo({ ...shopFiles({ pids }), "index.html": "two" });
    await crew.api.call("createproject", { id: "other", repo_path: other, preview: PREVIEW });
    const one = await crew.add("one", { workflow: "playtest" });
    const two = await crew.add("two", { workflow: "playtest", project: "other" });
    await crew.tick([]);
    const agents = [await crew.held("one"), await crew.held("two")];

    const page = async (id) =>
      (await fetch(`http://127.0.0.1:${/localhost:(\d+)/.exec(crew.prompt(id, "QA"))[1]}`)).text();
    expect([await page(one), await page(two)]).toEqual(["one", "two"]);
    const workers = [(await crew.sessions(one))[0].worker, (await crew.sessions(two))[0].worker];
    const children = listProcesses().filter(
      ({ pid, parent }) => workers.some((worker) => worker.pid === parent) && !agents.includes(pid),
    );
    const servers = readdirSync(pids).map((pid) => identify(Number(pid)));
    expect([children.length, servers.length]).toEqual([4, 2]);

    signalProcess(workers[0], "SIGKILL");
    crew.release("two");
    await expect.poll(() => [...children, ...servers].filter(isAlive)).toEqual([]);
    await expect.poll(() => crew.status(two)).toBe("done");
    expect((await crew.sessions(two))[0].notes).toContain("Unverified: the tester opened no page");
  });

  it("parks when the preview never starts, and tries the mended product on a retry", async () => {
    const crew = await makeCrew({
      files: { "server.mjs": "console.error('no database'); process.exit(4)" },
      project: { preview: PREVIEW },
      agent: { Triage: 'echo "experiential: yes"' },
    });
    const id = await crew.add("Add a banner", { workflow: "standard" });
    await crew.drain();

    const { task, events } = await crew.get(id);
    expect(events.map(({ message }) => message).filter((message) => message.startsWith("baseline:"))).toEqual([
      "baseline: requested (attempt 1)",
      "baseline: requested (attempt 2)",
      "baseline: none (capture unavailable after 2 attempts)",
    ]);
    expect(task).toMatchObject({ state: "parked", step: "QA" });
    expect(task.park_reason).toMatch(/preview of \w+ did not start.*exited with code 4.*\$PORT/);
    expect(readFileSync(/in (\S+)\.$/.exec(task.park_reason)[1], "utf8")).toBe("no database\n");
    expect(crew.calls(id, "QA")).toBe(0);

    commit(crew.repo, shopFiles());
    await crew.api.call("updatetask", { id, state: "todo" });
    await crew.tick();
    expect(await crew.status(id)).toBe("done");
    expect(crew.prompt(id, "QA", 2)).toMatch(/There is no baseline.*SKIP 01-desktop1440x900-top \(no baseline\)/s);
    expect((await crew.sessions(id)).at(-1).notes).toContain("no baseline; judged on the rubric alone");
  });

  it("does not blame the change for a deployed site that is down", async () => {
    const site = await serve({ "/": (request) => request.socket.destroy() });
    onTestFinished(site.close);
    const crew = await makeCrew({ project: { qa_url: site.url } });
    const id = await crew.add("Add a banner", { workflow: "standard" });
    await crew.tick();
    expect(await crew.sessions(id, "QA")).toMatchObject([
      { status: "failed", failure_reason: expect.stringMatching(/qa_url.*could not be opened/) },
    ]);
  });
});
