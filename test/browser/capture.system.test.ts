import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { capture } from "../../src/browser/capture.js";
import { capturePlan } from "../../src/browser/capture-plan.js";
import { compose } from "../../src/browser/composites.js";
import { withBrowser } from "../../src/browser/launch.js";
import { OriginGuard } from "../../src/browser/origin-guard.js";
import { ProcessScope } from "../../src/system/process-scope.js";
import { scratch } from "../support/scratch.js";
import { chromium, describeWithBrowser, serve, shopPage } from "../support/web-app.js";

/** Captures `after`, then `before` in line with it, and composes them. */
async function captureBoth(before, after, plan) {
  const [site, evidence] = [await serve(), scratch("evidence")];
  const guard = new OriginGuard(site.url);
  const records = await withBrowser(
    { executablePath: chromium, guard, scope: new ProcessScope(scratch()) },
    async (browser) => {
      const take = (kind, page, alignWith) => {
        site.pages["/"] = page;
        return capture(browser, {
          guard,
          plan,
          kind,
          folder: join(evidence, kind),
          origin: { source: kind, targets: null },
          alignWith,
        });
      };
      const postchange = await take("postchange", after);
      return { postchange, baseline: await take("baseline", before, postchange) };
    },
  ).finally(site.close);
  return { ...records, evidence, site, composites: await compose(evidence) };
}

describeWithBrowser("captures", () => {
  it("of an animated page are the same twice, differ by state, click nothing, and measure the page", async () => {
    const extra = `<div style="width: 500px; height: 9px"></div>
      <script>console.error("No prices"); buy.addEventListener("click", () => fetch("/bought"))</script>`;
    const page = shopPage({ extra });
    const { composites, evidence, postchange, site } = await captureBoth(
      page,
      page,
      capturePlan(undefined, "Make the Buy tea button calmer"),
    );
    expect(composites.map(({ changedPixels }) => changedPixels)).toEqual([0, 0, 0, 0, 0, 0]);
    const files = readdirSync(join(evidence, "baseline")).filter((name) => name.endsWith(".png"));
    expect(files[0]).toBe("baseline-01-desktop1440x900-top.png");
    // The page is short, so its top and its target are one picture.
    expect(new Set(files.map((name) => readFileSync(join(evidence, "baseline", name), "base64"))).size).toBe(5);
    expect(site.requests).not.toContain("/bought");
    expect(postchange.views).toMatchObject([
      { found: true, aria: '- button "Buy tea"', overflowPx: 0, consoleErrorCount: 1, consoleErrors: ["No prices"] },
      { device: "mobile", overflowPx: 134 },
    ]);
  });

  it("give a new element far down the page a before of the same place", async () => {
    const long = (extra) =>
      shopPage({ extra: `<div style="height: 4000px; background: linear-gradient(#fff, #69c)">${extra}</div>` });
    const added = '<button id="new" style="position: absolute; top: 2500px; width: 80px; height: 30px">New</button>';
    const { composites, baseline, postchange } = await captureBoth(long(""), long(added), capturePlan("/ #new", ""));
    expect(baseline.views[0]).toMatchObject({ found: false, scrollY: postchange.views[0].scrollY });
    expect(composites.map(({ kind }) => kind)).toEqual(Array(6).fill("pair"));
    expect(composites[0].changedPixels).toBe(0);
    for (const { changedBox } of composites.slice(1)) {
      expect(changedBox.width).toBeLessThan(90);
      expect(changedBox.height).toBeLessThan(40);
    }
  });
});
