// Loads every chunk of the bundle, and keeps the code that V8 compiled on the way.
import { readdirSync } from "node:fs";
import { load, saveCompiled } from "../dist/load.js";

for (const file of readdirSync(new URL("../dist/chunks", import.meta.url))) if (file.endsWith(".js")) load(`./${file}`);
saveCompiled();
