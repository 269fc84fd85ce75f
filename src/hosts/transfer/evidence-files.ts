import { createHash } from "node:crypto";
import { lstat, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { LARGEST_EVIDENCE_BYTES } from "../../api/actions/hosts.js";

export interface EvidenceIndex {
  /** Each file's SHA-256, by its path from the folder. */
  files: Map<string, string>;
  /** The files that are too large to travel. */
  oversized: string[];
}

/** What travels between a host and the board: plain files, the transcript and drafts aside. No link is followed. */
export async function indexEvidence(root: string): Promise<EvidenceIndex> {
  const index: EvidenceIndex = { files: new Map(), oversized: [] };
  const folders = [""];
  for (const folder of folders) {
    for (const name of await readdir(join(root, folder)).catch(() => [])) {
      const path = join(folder, name);
      const stats = await lstat(join(root, path)).catch(() => undefined);
      if (stats?.isDirectory()) folders.push(path);
      if (!stats?.isFile() || path === "transcript.jsonl" || name.endsWith(".tmp")) continue;
      if (stats.size > LARGEST_EVIDENCE_BYTES) index.oversized.push(path);
      else index.files.set(path, sha256(await readFile(join(root, path))));
    }
  }
  return index;
}

function sha256(content: Buffer): string {
  return createHash("sha256").update(content).digest("hex");
}
