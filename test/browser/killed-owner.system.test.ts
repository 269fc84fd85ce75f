import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "rolldown";
import { expect, it } from "vitest";
import { packagePath } from "../../src/system/package.js";
import { identify, isAlive, listProcesses } from "../../src/system/process-table.js";
import { freePort } from "../support/free-port.mjs";
import { scratch, writeFiles } from "../support/scratch.js";
import { chromium, describeWithBrowser, PREVIEW, shopFiles } from "../support/web-app.js";

const source = (file) => JSON.stringify(packagePath("src", file));

describeWithBrowser("when the process that owns them is killed, and nothing follows it", () => {
  it("the preview, a stubborn helper that left its process group, and the browser all end", async () => {
    const [cwd, pids] = [scratch("owner"), scratch("pids")];
    symlinkSync(packagePath("node_modules"), join(cwd, "node_modules"));
    writeFiles(cwd, {
      ...shopFiles({ pids }),
      "helper.cjs": `const child = require("child_process").spawn("sh", ["-c", "trap '' TERM; exec sleep 600"], { detached: true, stdio: "ignore" });
        require("fs").writeFileSync(${JSON.stringify(pids)} + "/" + child.pid, ""); child.unref();`,
      "owner.ts": `import { withPreview } from ${source("browser/preview.ts")};
        import { withBrowser } from ${source("browser/launch.ts")};
        import { OriginGuard } from ${source("browser/origin-guard.ts")};
        import { ProcessScope } from ${source("system/process-scope.ts")};
        const [command, port, executablePath] = process.argv.slice(2);
        const scope = new ProcessScope(process.cwd() + "/scope");
        await withPreview({ command, port: Number(port), cwd: ".", env: process.env, scope, startTimeoutMs: 120000 }, ({ url }) =>
          withBrowser({ executablePath, guard: new OriginGuard(url), scope }, async (browser) => {
            await (await browser.newPage()).goto(url);
            console.log("ready");
            await new Promise(() => {});
          }));`,
    });
    const output = { file: join(cwd, "owner.mjs") };
    await build({ input: join(cwd, "owner.ts"), platform: "node", external: ["playwright-core"], output });
    const args = ["owner.mjs", `"${process.execPath}" helper.cjs && ${PREVIEW}`, String(await freePort()), chromium];
    const owner = spawn(process.execPath, args, { cwd, stdio: ["ignore", "pipe", "inherit"] });
    await once(owner.stdout, "data");

    const rows = listProcesses();
    const family = new Set([owner.pid]);
    for (const pid of family) for (const row of rows) if (row.parent === pid || row.group === pid) family.add(row.pid);
    const started = [...family, ...readdirSync(pids).map(Number)].map(identify).filter(Boolean);
    expect(readdirSync(pids)).toHaveLength(2);
    expect(started.length).toBeGreaterThan(6);

    owner.kill("SIGKILL");
    await expect.poll(() => started.filter(isAlive)).toEqual([]);
  });
});
