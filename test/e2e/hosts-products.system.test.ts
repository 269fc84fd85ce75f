import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { describeWithRegistry, makePackage } from "../registry/registry.js";
import { addShort } from "../steps/publish/fixture.js";
import { describeFleet, makeFleet } from "../support/fleet.js";
import { git, scratch, writeFiles } from "../support/scratch.js";
import { describeWithBrowser, markedPixels, PREVIEW, shopFiles } from "../support/web-app.js";
import { shareBrowser } from "../web/visit.js";

describeFleet("what joined hosts make", () => {
  describeWithBrowser("in a browser", () => {
    const visit = shareBrowser();

    it("compares a baseline from one host with the change on another, and the web board shows both hosts", async () => {
      const fleet = await makeFleet({
        files: shopFiles(),
        project: { preview: PREVIEW },
        agent: {
          Triage: 'echo "experiential: yes"',
          Map: 'echo "Edit index.html."; echo "capture_targets: / #buy"',
          Build: 'sed "s/left: [0-9]*px/left: 160px/" index.html > moved && mv moved index.html; hold build; pass',
        },
      });
      const builder = await fleet.host("builder", fleet.without("tester"));
      const tester = await fleet.host("tester", fleet.without("triager", "architect", "developer", "reviewer"));
      const id = await fleet.add("Move the <b>button</b>", { workflow: "standard" });
      await fleet.held("build");

      const { page, go, audit, seen } = await visit(fleet);
      await go("Overview");
      const row = (host) => page.locator(".provider", { hasText: host.name }).innerText();
      await expect.poll(() => row(builder)).toMatch(/1 of 1 slots\s+Online.*Move the <b>button<\/b>\s+Build/s);
      expect(await row(tester)).toMatch(/0 of 1 slots\s+Online/);
      await audit();
      expect(seen.faults).toEqual([]);

      fleet.release("build");
      await fleet.until(id, "done");
      expect((await fleet.where(id)).at(-1)).toBe("QA completed on tester");
      const { files } = JSON.parse((await fleet.run("listevidence", JSON.stringify({ id }))).stdout);
      const [baseline, overlay] = [/^baseline\/.*png$/, /target-overlay\.png$/].map(
        (pattern) => files.find(({ path }) => pattern.test(path)).path,
      );
      const copy = ({ home }) => readFileSync(join(home.evidence(id), baseline));
      for (const other of [fleet, tester]) expect(copy(other).equals(copy(builder))).toBe(true);
      expect(markedPixels(join(fleet.home.evidence(id), overlay)).length).toBeGreaterThan(0);

      // A reason names the files on the board's machine, where a person reads it.
      await fleet.api.call("updateproject", { id: "shop", preview: "exit 1" });
      const playtest = await fleet.add("Try it", { workflow: "playtest", description: "Persona: pirate" });
      const reason = async () => (await fleet.task(playtest)).park_reason;
      await expect.poll(reason).toContain("personas/pirate.md to Crew's home on the board's machine");
      await fleet.api.call("updatetask", { id: playtest, description: "Look around.", state: "todo" });
      await expect.poll(reason).toContain(join(fleet.home.evidence(playtest), "preview.log"));
    });
  });

  describeWithRegistry("in a registry", () => {
    it("publishes two hosts' tasks as one release, since the board holds the lock and the ledger", async () => {
      const pack = await makePackage();
      await pack.seed("1.0.0");
      const fleet = await makeFleet({
        files: { "package.json": `{ "name": "${pack.name}", "version": "1.0.0" }\n` },
        project: { deploy_type: "npm" },
        agent: { Build: 'echo "$TITLE" > "$TITLE.txt"; hold "$TITLE"; echo "release: patch"; pass' },
      });
      const env = { HOME: scratch("npm-home") };
      writeFiles(env.HOME, { ".npmrc": `registry=${pack.url}\n${pack.url.slice(5)}:_authToken=${pack.token}\n` });
      await Promise.all([fleet.host("left", { env }), fleet.host("right", { env })]);
      const ids = [await addShort(fleet, "a"), await addShort(fleet, "b")];
      for (const name of ["a", "b"]) await fleet.held(name);
      // The lock is held from outside until both have landed and wait for it.
      const other = await fleet.add("Holder", { state: "parked" });
      await fleet.api.call("updateproject", { id: "shop", simultaneity: 3, queue: "nobody" });
      await fleet.api.call("updatetask", { id: other, state: "todo" });
      const { session } = await fleet.api.call("claimtask", {
        task_id: other,
        step: "Map",
        identity: "mara",
        after: null,
      });
      await fleet.api.call("takelock", { session_id: session.id, name: "publish-shop" });
      for (const name of ["a", "b"]) fleet.release(name);
      for (const id of ids) await expect.poll(() => fleet.trail(id)).toContain("Publish running");
      await fleet.run("cancel", other);

      for (const id of ids) await fleet.until(id, "done");
      expect(Object.keys((await pack.packument()).versions)).toEqual(["1.0.0", "1.0.1"]);
      expect(["a.txt", "b.txt"].map(await pack.unpack("1.0.1"))).toEqual(["a\n", "b\n"]);
      expect(git(fleet.remote, "log", "--format=%s", "--grep=^Release", "main")).toBe(`Release ${pack.name}@1.0.1`);
    });
  });
});
