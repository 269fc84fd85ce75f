import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PNG } from "pngjs";
import { expect, it, onTestFinished } from "vitest";
import { compose } from "../../src/browser/composites.js";
import { makeCrew } from "../support/crew.js";
import { writeFiles } from "../support/scratch.js";
import { describeWithBrowser, serve } from "../support/web-app.js";
import { shareBrowser } from "./visit.js";

const MARKUP = "<img src=x id=planted onerror=window.ran=1>";

async function neighbour(pages) {
  const site = await serve(pages);
  onTestFinished(site.close);
  return site;
}

describeWithBrowser("the web board's guards", () => {
  const visit = shareBrowser();

  it("shows markup in a title, a report and a file name as text, and loads nothing from outside", async () => {
    const outside = await neighbour();
    const report = [
      `**Bold** ${MARKUP}`,
      "<script>window.ran=1</script>",
      `![pixel](${outside.url}pixel.png) [run](javascript:window.ran=1) [docs](${outside.url}docs)`,
    ].join("\n\n");
    const crew = await makeCrew({
      agent: { Write: `echo '${MARKUP}' > '${MARKUP}.md'\ncat <<'END'\n${report}\nEND\npass` },
    });
    const id = await crew.add(MARKUP, { workflow: "docs", description: report });
    const daemon = await crew.daemon();
    await expect.poll(() => crew.status(id)).toBe("done");
    const evidence = crew.home.evidence(id);
    writeFiles(evidence, { [`${MARKUP}.png`]: `<svg xmlns="http://www.w3.org/2000/svg" onload="window.ran=1"/>` });
    for (const [kind, shade] of Object.entries({ baseline: 255, postchange: 90 })) {
      const picture = new PNG({ width: 40, height: 30 });
      picture.data.fill(shade);
      mkdirSync(join(evidence, kind));
      writeFileSync(join(evidence, kind, `${kind}-home.png`), PNG.sync.write(picture));
    }
    await compose(evidence);

    const { page, seen, button, go, audit } = await visit(crew, id.slice(0, 6));
    const inert = async (shown) => {
      await shown.waitFor();
      expect(await page.locator("#planted, main script, a[href^=javascript]").count()).toBe(0);
    };
    await inert(page.getByRole("heading", { name: MARKUP }));
    await page.getByRole("button", { name: /^Write/ }).click();
    const drawn = page.locator(".report", { hasText: "Bold" });
    await inert(drawn.getByText("<script>window.ran=1</script>"));
    expect(await drawn.locator("strong").allInnerTexts()).toEqual(["Bold"]);
    expect(await drawn.getByRole("link").allInnerTexts()).toEqual(["Image: pixel", "docs"]);
    await go("Transcript");
    await inert(page.getByRole("log").getByText(MARKUP));
    await go("Changes");
    await inert(page.getByText(`${MARKUP}.md`));
    await go("Evidence");
    await page.getByText(`${MARKUP}.png`).click();
    await inert(page.getByText("<svg xmlns"));
    const widthOf = (name) =>
      page.getByRole("img", { name }).evaluate((image) => image.decode().then(() => image.naturalWidth));
    expect([await widthOf("Before: home"), await widthOf("After: home")]).toEqual([40, 40]);
    await audit();
    await button("Overlay").click();
    expect(await widthOf("Changed pixels")).toBe(40);
    for (const view of ["Board", "Overview"]) {
      await go(view);
      await inert(page.getByRole("link", { name: MARKUP }));
    }

    expect(await page.evaluate("window.ran")).toBeUndefined();
    expect([seen.faults, outside.connections]).toEqual([[], 0]);
    expect(
      seen.requests
        .map((request) => request.url())
        .filter((url) => !url.startsWith(daemon.url) && !url.startsWith("data:")),
    ).toEqual([]);
    // The policy is the second line of defence, and it is in force.
    await expect(page.evaluate(`document.body.innerHTML = "${MARKUP}"`)).rejects.toThrow(/TrustedHTML/);
  });

  it("signs one browser in with a link, gives a neighbouring port nothing of use, and ends with the token", async () => {
    const crew = await makeCrew();
    const daemon = await crew.daemon();
    const { secret } = await crew.api.call("createtoken", { name: "ada", scope: "operator" });
    const remote = { env: { CREW_BOARD_URL: daemon.url.replace("127.0.0.1", "localhost"), CREW_BOARD_TOKEN: secret } };
    const { page, link, button, go } = await visit(crew, { ...remote });
    expect(page.url()).toBe(`${remote.env.CREW_BOARD_URL}/#/inbox`);
    const [cookie] = await page.context().cookies();
    expect(cookie).toMatchObject({ httpOnly: true, sameSite: "Strict" });
    expect(
      [link, cookie.value, await page.content(), await page.evaluate("JSON.stringify(localStorage)")].join(),
    ).not.toContain(secret);

    let received = "";
    const preview = await neighbour({
      "/": (request, response) => {
        received = request.headers.cookie;
        response.end("A task's preview");
      },
    });
    const tab = await page.context().newPage();
    await tab.goto(preview.url.replace("127.0.0.1", "localhost"));
    expect(received).toContain(cookie.value);
    expect(await tab.evaluate("localStorage.length")).toBe(0);
    const replayed = await fetch(`${daemon.url}/api/listtasks`, { method: "POST", headers: { cookie: received } });
    expect(replayed.status).toBe(401);
    await tab.close();

    await crew.api.call("revoketoken", { name: "ada" });
    await crew.add("A change ends the stream", { state: "parked" });
    await page.getByText("sign-in has ended").waitFor();
    await page.goto(link);
    await page.getByText("That link has been used").waitFor();

    await page.goto((await crew.run("open", "--print")).stdout.trim());
    await go("Settings");
    await button("Sign out").click();
    await page.getByRole("heading", { name: "Sign in to Crew" }).waitFor();
    expect(await page.context().cookies(daemon.url)).toEqual([]);
  });
});
