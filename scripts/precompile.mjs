// Loads every chunk of the bundle, and keeps the code that V8 compiled on the way. V8 refuses code that was compiled
// under other flags, so it then does the same under a worker's.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { load, saveCompiled } from "../dist/load.js";

const files = readdirSync(new URL("../dist/chunks", import.meta.url)).filter((file) => file.endsWith(".js"));
const { WORKER_FLAGS } = files.map((file) => load(`./${file}`)).find((exports) => exports.WORKER_FLAGS);
saveCompiled();
if (process.execArgv.length === 0) execFileSync(process.execPath, [...WORKER_FLAGS, import.meta.filename]);
