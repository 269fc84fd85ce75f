import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PNG } from "pngjs";
import { afterAll, beforeAll, expect, it } from "vitest";
import { withBrowser } from "../../src/browser/launch.js";
import { OriginGuard } from "../../src/browser/origin-guard.js";
import { testerTools } from "../../src/browser/tools.js";
import { ProcessScope } from "../../src/system/process-scope.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { chromium, describeWithBrowser, serve, shopPage } from "../support/web-app.js";

describeWithBrowser("the tester's tools", () => {
  const folder = scratch("shots");
  let [site, elsewhere, cdn, lent, finish, closed] = [];
  const call = (name, input) => lent.tools.find((tool) => tool.name === `browser_${name}`).call(input);
  const open = (html) => {
    site.pages["/page"] = `<!doctype html><title>Page</title>${html}`;
    return call("open", { url: "/page" });
  };

  beforeAll(async () => {
    [elsewhere, cdn] = [await serve({ "/": "<h1>Elsewhere</h1>" }), await serve({ "/a.js": "document.title = 'CDN'" })];
    site = await serve({
      "/": shopPage(),
      "/about.html": "<h1>About the shop</h1>",
      "/away": (_, response) => response.writeHead(302, { location: elsewhere.url }).end(),
    });
    const guard = new OriginGuard(site.url, [cdn.url]);
    await new Promise((ready, fail) => {
      closed = withBrowser({ executablePath: chromium, guard, scope: new ProcessScope(scratch()) }, async (browser) => {
        lent = await testerTools(browser, { guard, folder, citeAs: "qa/1" });
        await new Promise((resolve) => {
          finish = resolve;
          ready();
        });
      }).catch(fail);
    });
  });
  afterAll(async () => {
    finish();
    await closed;
    for (const server of [site, elsewhere, cdn]) server.close();
  });

  it("walk a journey by refs, names and keys", async () => {
    expect(lent.looked()).toBe(false);
    const { text } = await call("open", {});
    expect(lent.looked()).toBe(true);
    await call("type", { name: "Your name", text: "Ada" });
    const ref = /button "Buy tea".*?\[ref=(\w+)\]/.exec(text)[1];
    expect((await call("click", { ref })).text).toContain("1 tea for Ada");
    expect((await call("press", { key: "Shift+Tab" })).text).toMatch(/textbox "Your name".*\[active\]/);
    expect((await call("click", { name: "About" })).text).toContain("About the shop");
    expect((await call("press", { key: "Back" })).text).toContain("Buy tea");
  });

  it("keep a screenshot at the window's size, under a name that no label can bend", async () => {
    await call("resize", { width: 390, height: 844 });
    const reply = await call("screenshot", { label: "../../Cart on a phone" });
    expect(reply.text).toContain("qa/1/01-cart-on-a-phone.png");
    expect(reply.images).toEqual([join(folder, "01-cart-on-a-phone.png")]);
    expect(PNG.sync.read(readFileSync(reply.images[0]))).toMatchObject({ width: 390, height: 844 });
  });

  it("tell of errors, dialogs and missing pages, and choose from a list", async () => {
    const opened = await open(`<script>null.total</script><img src="/gone.png">
      <select aria-label="Size" onchange="alert('Chose ' + this.value)"><option>Small<option>Large</select>`);
    expect(opened.text).toContain("The console has 2 new errors.");
    expect((await call("console")).text).toMatch(/\[error\] Uncaught Cannot read properties of null/);
    expect((await call("console")).text).toBe("The console has nothing new.");
    expect((await call("type", { name: "Size", text: "Large" })).text).toContain('said "Chose Large"');
    expect((await call("open", { url: "/nothing" })).text).toContain("HTTP status 404");
  });

  it("answer a mistake with an error that says what to do", async () => {
    await open("<button>Save</button><button>Save</button>");
    for (const [name, input, advice] of [
      ["click", { name: "Save" }, "2 elements"],
      ["click", { ref: "e999" }, "browser_snapshot"],
      ["click", {}, "ref or its name"],
      ["resize", { width: "wide" }, "width"],
      ["press", { key: "Any" }, "Unknown key"],
    ]) {
      expect(await call(name, input)).toEqual({ isError: true, text: expect.stringContaining(advice) });
    }
  });

  it("read a long page in parts", async () => {
    const { text } = await open(`${"<p>A line of the terms</p>".repeat(400)}<h2>The end</h2>`);
    expect(text).not.toContain("The end");
    expect((await call("snapshot", { from: Number(/from=(\d+)/.exec(text)[1]) })).text).toContain("The end");
  });

  it("refuse to open anything but the product", async () => {
    const secrets = scratch();
    writeFiles(secrets, { "source.txt": "the source" });
    const outside = [elsewhere.url, elsewhere.url.slice(5), `file://${secrets}/source.txt`, `view-source:${site.url}`];
    for (const url of [...outside, "javascript:alert(1)", "data:text/html,hello"]) {
      expect(await call("open", { url })).toEqual({ isError: true, text: expect.stringContaining("outside") });
    }
    expect((await open(`<a href="file://${secrets}/source.txt">File</a>`)).isError).toBeUndefined();
    expect((await call("click", { name: "File" })).text).not.toContain("the source");
  });

  it("stay in the product through links, redirects, pop-ups, frames, fetches and sockets", async () => {
    await open(`<a href="${elsewhere.url}">Link</a> <a href="/away">Redirect</a> <a href="/away" target="_blank">Pop-up</a>
      <iframe src="${elsewhere.url}"></iframe>
      <script>fetch("${elsewhere.url}").catch(() => {}); new WebSocket("${elsewhere.url.replace("http", "ws")}")</script>`);
    for (const name of ["Link", "Redirect", "Pop-up"]) {
      const { text } = await call("click", { name });
      expect(text).not.toContain("Elsewhere");
      await expect.poll(async () => (await call("snapshot")).text).toContain(`Page: ${site.url}page`);
    }
    expect((await call("open", { url: "/away" })).text).toContain(`Crew did not load ${elsewhere.url}`);
    const { text } = await call("console");
    expect(text).toContain(`[blocked by Crew] ${elsewhere.url}`);
    expect(text).not.toContain("[error] WebSocket");
    expect(elsewhere.connections).toBe(0);
  });

  it("follow a pop-up of the product's own, and load from an origin that the settings allow", async () => {
    const { text } = await open(`<script src="${cdn.url}a.js"></script><a href="/about.html" target="_blank">Help</a>`);
    expect(text).toContain("Title: CDN");
    await call("click", { name: "Help" });
    await expect.poll(async () => (await call("snapshot")).text).toContain("About the shop");
  });
});
