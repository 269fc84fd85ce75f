// Loads the bundle's chunks, which are CommonJS. Node 20 has no cache of compiled code, so this brings its own.
import type { Script } from "node:vm";

// `import` would also load everything that these modules export, such as the streams of `fs`.
const { mkdirSync, readFileSync, writeFileSync } = process.getBuiltinModule("node:fs");
const { join } = process.getBuiltinModule("node:path");
const vm = process.getBuiltinModule("node:vm");
const requireOutside = process.getBuiltinModule("node:module").createRequire(import.meta.url);

const CHUNKS = join(import.meta.dirname, "chunks");
/** Compiled code works only on the same build of Node with the same flags. Otherwise the source is compiled. */
const RUNTIME = [`${process.version}-${process.platform}-${process.arch}`, ...process.execArgv].join("");
const COMPILED = join(import.meta.dirname, "compiled", RUNTIME);

const loaded = new Map<string, { exports: unknown; script: Script }>();

/** The exports of a chunk, named as `./FILE`, or of a package. */
export function load(id: string): unknown {
  if (!id.startsWith("./")) return requireOutside(id);
  const known = loaded.get(id);
  if (known) return known.exports;
  const filename = join(CHUNKS, id);
  const source = `(function (exports, require, module, __filename, __dirname, __import) {${readFileSync(filename, "utf8")}\n})`;
  const chunk = { exports: {}, script: new vm.Script(source, { filename, cachedData: compiled(id) }) };
  loaded.set(id, chunk);
  try {
    chunk.script.runInThisContext()(chunk.exports, load, chunk, filename, CHUNKS, (url: string) => import(url));
  } catch (error) {
    loaded.delete(id);
    throw error;
  }
  return chunk.exports;
}

function compiled(id: string): Buffer | undefined {
  try {
    return readFileSync(join(COMPILED, `${id}.bin`));
  } catch {
    return undefined;
  }
}

/** Keeps the code that has been compiled so far. A chunk's name holds the hash of its source, so none goes stale. */
export function saveCompiled(): void {
  mkdirSync(COMPILED, { recursive: true });
  for (const [id, { script }] of loaded) writeFileSync(join(COMPILED, `${id}.bin`), script.createCachedData());
}
