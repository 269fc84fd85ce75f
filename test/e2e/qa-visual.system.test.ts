import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PNG } from "pngjs";
import { expect, it, onTestFinished } from "vitest";
import { makeCrew } from "../support/crew.js";
import { startModelServer } from "../support/model-server.js";
import { commit, git, writeFiles } from "../support/scratch.js";
import {
  buyButtonBox,
  describeWithBrowser,
  markedPixels,
  PREVIEW,
  serve,
  shopFiles,
  within,
} from "../support/web-app.js";

const moveTheButton = {
  Triage: 'echo "experiential: yes"',
  Map: 'echo "Edit index.html."; echo "capture_targets: / #buy"',
  Build: 'sed "s/left: [0-9]*px/left: 1$((N + 5))0px/" index.html > moved && mv moved index.html; pass',
};
const shop = ({ agent, ...more } = {}) =>
  makeCrew({ files: shopFiles(), project: { preview: PREVIEW }, agent: { ...moveTheButton, ...agent }, ...more });
const onPictures = (script) => `if [ -n "$CREW_IMAGES" ]; then ${script}; else echo "It works."; pass; fi`;
const note = (crew, task_id, message) => crew.api.call("logevent", { task_id, type: "note", message });
const notes = async (crew, id, prefix) =>
  (await crew.get(id)).events.map(({ message }) => message).filter((message) => message.startsWith(prefix));
async function retry(crew, id) {
  await crew.api.call("updatetask", { id, state: "todo" });
  await crew.tick();
}

describeWithBrowser("the visual verdict", () => {
  it("shows a model a shifted button, in an overlay that differs there and nowhere else", async () => {
    const server = await startModelServer(({ images }) =>
      images.length > 0 ? { text: "Aligned.\nVERDICT: PASS" } : [{ tool: "browser_open" }, { text: "VERDICT: PASS" }],
    );
    onTestFinished(() => server.close());
    const crew = await shop({ agent: { Review: "hold review; pass" } });
    const model = { id: "model", kind: "openai-compatible", baseUrl: `${server.url}/v1` };
    crew.configure({ providers: [crew.provider, model], agents: { tester: { provider: "model", model: "eyes" } } });
    const id = await crew.add("Move the button to the right", { workflow: "chore" });
    const tick = crew.tick();
    // Someone else's change lands between the baseline and this one, and must stay out of the picture.
    await crew.held("review");
    commit(crew.repo, { "index.html": readFileSync(join(crew.repo, "index.html"), "utf8").replace("Green", "Black") });
    crew.release("review");
    await tick;

    expect(await crew.task(id)).toMatchObject({ state: "done", workflow: "standard" });
    const evidence = (...parts) => join(crew.home.evidence(id), ...parts);
    const overlays = readdirSync(evidence("composites")).filter((name) => name.endsWith("-overlay.png"));
    expect(overlays).toHaveLength(6);
    const [was, is] = [within(buyButtonBox(100)), within(buyButtonBox(160))];
    for (const name of overlays) {
      const marked = markedPixels(evidence("composites", name));
      expect(marked.some((pixel) => was(pixel) && !is(pixel))).toBe(true);
      expect(marked.some((pixel) => is(pixel) && !was(pixel))).toBe(true);
      expect(marked.filter((pixel) => !was(pixel) && !is(pixel))).toEqual([]);
    }

    const [verdict] = await notes(crew, id, "visual_verdict: PASS composites/");
    const cited = verdict.split(" ").slice(2);
    expect(cited).toContain("composites/03-mobile390x844-target-overlay.png");
    expect(server.requests.at(-1).images).toEqual(cited.map((file) => readFileSync(evidence(file), "base64")));
    expect(server.requests.map(({ text }) => text).join()).not.toContain("index.html");
    expect(await notes(crew, id, "baseline: captured baseline/baseline-01-desktop1440x900-top.png")).not.toEqual([]);
    const [qa] = await crew.sessions(id, "QA");
    expect(qa.notes).toMatch(/^visual: pending\ncapture_plan: \/ #buy .*PAIR 01-/ms);
    expect(qa.receipts.map(({ kind, outcome }) => `${kind} ${outcome}`)).toEqual([
      "qa passed",
      "visual_verdict passed",
    ]);
  });

  it("reworks on a FAIL, parks on rendering impossible, and takes a later PASS from outside", async () => {
    const reasons =
      '[ $N = 2 ] && echo "reason: too far right" || echo "**reason:** rendering impossible: a login page"';
    const crew = await shop({ agent: { QA: onPictures(`${reasons}; fail`) } });
    const id = await crew.add("Move the button", { workflow: "standard" });
    await note(crew, id, "baseline: none (a new page)");
    await note(crew, id, "visual_verdict: PASS logged before there was anything to see");
    await crew.tick();

    expect((await crew.trail(id)).filter((entry) => /QA|Capture/.test(entry))).toEqual(["QA rejected", "QA failed"]);
    expect(crew.prompt(id, "Build", 2)).toContain("visual_verdict: FAIL too far right postchange/");
    expect((await crew.task(id)).park_reason).toMatch(/^visual_verdict: FAIL rendering impossible: a login page\n/);

    await note(crew, id, "visual_verdict: PASS I looked myself");
    await retry(crew, id);
    expect(await crew.status(id)).toBe("done");
  });

  it("keeps a baseline from outside, refuses a provider that cannot see, and takes a FAIL from outside", async () => {
    const crew = await shop({ config: { maxConsecutiveRejections: 1 } });
    crew.configure({ providers: [{ ...crew.provider, images: false }] });
    const id = await crew.add("Move the button", { workflow: "standard" });
    const own = { "baseline/01-desktop1440x900-top.png": PNG.sync.write(new PNG({ width: 800, height: 600 })) };
    writeFiles(crew.home.evidence(id), own);
    await note(crew, id, `baseline: captured ${Object.keys(own)}`);
    await crew.tick();
    expect(readdirSync(join(crew.home.evidence(id), "baseline"))).toEqual(["01-desktop1440x900-top.png"]);
    expect((await crew.task(id)).park_reason).toMatch(/scripted cannot see images.*agents\.tester/);
    expect((await crew.sessions(id, "QA"))[0].notes).toMatch(/visual: pending\ncapture_plan:.*PAIR 01-.*SKIP 02-/s);

    await note(crew, id, "visual_verdict: FAIL it floats");
    await retry(crew, id);
    expect((await crew.sessions(id)).at(-1)).toMatchObject({
      status: "rejected",
      notes: expect.stringContaining("it floats"),
    });
  });

  it("gates Map on a baseline, and takes a deployed site's before the change ships", async () => {
    const site = await serve();
    onTestFinished(site.close);
    const crew = await shop({ project: { qa_url: site.url } });
    site.pages["/"] = (_, response) =>
      response.setHeader("content-type", "text/html").end(git(crew.repo, "show", "main:index.html"));
    const id = await crew.add("Move it", { workflow: "standard" });
    const { session } = await crew.api.call("claimtask", { id, step: "Triage", identity: "sage", after: null });
    const triaged = { status: "completed", next: "Map", data: { experiential: true } };
    await crew.api.call("finishsession", { session_id: session.id, ...triaged });
    await crew.tick();

    expect((await crew.sessions(id)).slice(1, 4)).toMatchObject([
      { step: "Map", skipped: true, next: "Capture" },
      { step: "Capture", status: "completed", skipped: false },
      { step: "Map", status: "completed", skipped: false },
    ]);
    expect(await crew.status(id)).toBe("done");
    const manifest = readFileSync(join(crew.home.evidence(id), "composites", "manifest.txt"), "utf8");
    expect(manifest).toMatch(/^PAIR 04-desktop1440x900-hover .* box=220x48\+100\+300$/m);
  });
});
