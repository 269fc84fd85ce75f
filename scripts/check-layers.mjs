// Holds src/ to the order of folders in docs/architecture.md, and refuses import cycles. Imports of types count too.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

const root = resolve(process.argv[2] ?? join(import.meta.dirname, ".."));
const src = join(root, "src");
const read = (path) => readFileSync(path, "utf8");

const table = /^\| in `src\/` .*\n((?:\|.*\n)+)/m.exec(read(join(root, "docs/architecture.md")))?.[1] ?? "";
const layers = [...table.matchAll(/^\| `([\w.-]+)\/?` /gm)].map(([, name]) => name);
const layerOf = (file) => file.split("/")[0];

function importsOf(file) {
  const named = read(join(src, file)).matchAll(/\b(?:from|import) ?\(?"(\.[^"]*)\.js"/g);
  return [...named].flatMap(([, path]) =>
    [".ts", ".tsx"].map((ending) => join(dirname(file), path + ending)).filter((found) => existsSync(join(src, found))),
  );
}

const files = readdirSync(src, { recursive: true }).filter((file) => /\.tsx?$/.test(file));
const graph = new Map(files.map((file) => [file, importsOf(file)]));
const problems = new Set();

for (const [file, imports] of graph) {
  const own = layerOf(file);
  if (!layers.includes(own)) problems.add(`src/${own} is not in the table of folders.`);
  for (const other of imports) {
    const theirs = layerOf(other);
    // The page runs in a browser, where only api/ is fit to go.
    const allowed = own === "web" ? ["web", "api"] : layers.slice(layers.indexOf(own));
    if (layers.includes(own) && !allowed.includes(theirs)) problems.add(`src/${file} may not import src/${other}.`);
  }
}

const visited = new Set();
function findCycles(file, path) {
  if (path.includes(file)) problems.add(`These import each other: ${path.slice(path.indexOf(file)).join(", ")}.`);
  if (visited.has(file)) return;
  visited.add(file);
  for (const other of graph.get(file) ?? []) findCycles(other, [...path, file]);
}
for (const file of files) findCycles(file, []);

if (problems.size > 0) {
  console.error([...problems, "See docs/architecture.md."].join("\n"));
  process.exitCode = 1;
}
