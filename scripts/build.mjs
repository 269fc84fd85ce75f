// Bundles the commands, the library and the web board into dist/. `--no-types` leaves out the declarations.
// The code is in dist/chunks, as CommonJS, since only a script can be loaded with its compiled code, and compiling is
// most of a command's start. The files at the top are modules that load it through dist/load.js.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";
import { buildWeb } from "./build-web.mjs";
import { writeLicences } from "./licences.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = join(root, "dist");
const input = {
  crew: "src/cli/bin/crew.ts",
  dispatch: "src/cli/bin/dispatch.ts",
  worker: "src/cli/bin/worker.ts",
  index: "src/index.ts",
};

/** A script with cached code cannot `import()`, so the loader lends each chunk its own. */
const lentImport = {
  name: "lent-import",
  load: {
    filter: { id: /src\/system\/import-module\.ts$/ },
    handler: () => "export const importModule = (url) => __import(url);",
  },
};

async function runNode(script, ...args) {
  const env = { ...process.env, NODE_OPTIONS: "" };
  const [status] = await once(spawn(process.execPath, [script, ...args], { cwd: root, env, stdio: "inherit" }), "exit");
  if (status !== 0) throw new Error(`${script} failed.`);
}

rmSync(dist, { recursive: true, force: true });
// The declarations take the longest, so they are written while the rest is built.
const types = process.argv.includes("--no-types") ? undefined : runNode("node_modules/.bin/tsc", "--noCheck");
const { output } = await build({
  cwd: root,
  input,
  platform: "node",
  external: ["playwright-core"],
  plugins: [lentImport],
  // It is only given to `createRequire`, which then looks from dist/, where the package.json of the chunks hides nothing.
  transform: { define: { "import.meta.url": "__dirname" } },
  output: {
    dir: join(dist, "chunks"),
    format: "cjs",
    strict: true,
    dynamicImportInCjs: false,
    entryFileNames: "[name]-[hash].js",
    // V8 keeps each source in memory, at two bytes a character if a single one needs that.
    comments: false,
    minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
  },
});
writeFileSync(join(dist, "chunks/package.json"), '{ "type": "commonjs" }\n');
await build({ cwd: root, input: "src/cli/bin/load.ts", platform: "node", output: { file: join(dist, "load.js") } });

for (const { name, fileName, exports } of output.filter(({ isEntry }) => isEntry)) {
  const loaded = `load("./${fileName}")`;
  const isLibrary = name === "index";
  const text = isLibrary
    ? `import { load } from "./load.js";\nexport const { ${exports.join(", ")} } = ${loaded};\n`
    : `#!/usr/bin/env node\nimport { load } from "./load.js";\nawait ${loaded}.run();\n`;
  writeFileSync(join(dist, `${name}.js`), text, { mode: isLibrary ? 0o644 : 0o755 });
}
await Promise.all([runNode("scripts/precompile.mjs"), buildWeb(root), types]);

// This file is written last, so scripts/setup.mjs takes its time as that of the last complete build.
writeLicences(
  output.flatMap(({ moduleIds = [] }) => moduleIds),
  join(dist, "LICENCES.txt"),
);
