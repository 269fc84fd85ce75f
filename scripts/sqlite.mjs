// Crew's own SQLite adapter, for scripts. They also load the library, and a process must use only one driver.
import { fileURLToPath } from "node:url";
import { runnerImport } from "vite";

const { module } = await runnerImport(fileURLToPath(new URL("../src/system/sqlite.ts", import.meta.url)));

export const { Database } = module;
