import { readdirSync, renameSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { standIns } from "../admin/stand-ins.js";
import { makeCrew } from "../support/crew.js";
import { scratch } from "../support/scratch.js";

const ODD = `my crew 100%h & "$HOME" <it's> \\n`;
export const KEY = `it's a "secret" $HOME\nsecond=line`;
/** A crew whose home has an odd path, whose agent needs a key, and whose PATH has only stand-ins. */
export async function oddCrew() {
  const { bin, calls } = standIns();
  const env = { PATH: `${bin}:/opt/${ODD}`, HOME: scratch("user"), AGENT_KEY: KEY, STRAY_API_KEY: "stray" };
  const agent = { Write: 'printf %s "$AGENT_KEY" > "$STAGE/key"; echo done > a.md; pass' };
  const crew = await makeCrew({ agent, env });
  crew.configure({ providers: [{ ...crew.provider, env: ["AGENT_KEY"] }] });
  const home = join(dirname(crew.home.root), ODD);
  renameSync(crew.home.root, home);
  symlinkSync(home, crew.home.root);
  const service = (...args) => crew.run("service", ...args);
  return { crew, home, env, service, calls };
}

export function filesIn(folder) {
  return readdirSync(folder).map((name) => join(folder, name));
}
