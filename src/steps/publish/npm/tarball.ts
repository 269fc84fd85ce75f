import { createHash } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Outcome } from "../../../step-kit/outcome.js";
import type { Package } from "./registry.js";

export type Tarball = { kind: "packed"; file: string; integrity: string; shasum: string };

export async function packTarball({ context, cwd, manifest }: Package): Promise<Tarball | Outcome> {
  const { name, version, scripts } = manifest;
  const folder = mkdtempSync(join(context.tempDir, "pack-"));
  const commands = [
    // Many packages build in this script, which npm runs for neither `pack` nor a published tarball.
    ...(scripts.prepublishOnly ? [["run", "prepublishOnly"]] : []),
    ["pack", `--pack-destination=${folder}`],
  ];
  for (const args of commands) {
    const { ok, summary, output } = await context.run({ command: "npm", args: [...args, "--no-update-notifier"] }, cwd);
    if (!ok) return { kind: "failed", reason: `${name}@${version} could not be packed: ${summary}.`, notes: output };
  }
  const file = join(folder, `${name.replace(/^@/, "").replace("/", "-")}-${version}.tgz`);
  if (!existsSync(file)) {
    const reason = `\`npm pack\` made no tarball of ${name}@${version}. No script may change the name or the version.`;
    return { kind: "parked", reason };
  }
  const bytes = readFileSync(file);
  const integrity = `sha512-${createHash("sha512").update(bytes).digest("base64")}`;
  return { kind: "packed", file, integrity, shasum: createHash("sha1").update(bytes).digest("hex") };
}
