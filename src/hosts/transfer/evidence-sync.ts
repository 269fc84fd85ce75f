import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { EVIDENCE_CHUNK_BYTES, LARGEST_EVIDENCE_BYTES } from "../../api/actions/hosts.js";
import type { StepContext } from "../../step-kit/context.js";
import { writeFileAtomic } from "../../system/files.js";
import { listSome } from "../../system/text.js";
import { indexEvidence } from "./evidence-files.js";

type Folder = Pick<StepContext, "api" | "sessionId" | "evidenceDir" | "record">;

/** Keeps a host's copy of a task's evidence level with the board's. */
export class EvidenceSync {
  /** The task's folder on the board's machine. */
  folderOnBoard: string | undefined;
  /** What the board has, by path. */
  #known = new Map<string, string>();

  async pull({ api, sessionId: session_id, evidenceDir }: Folder): Promise<void> {
    const { files, folder } = await api.call("indexevidence", { session_id });
    this.folderOnBoard = folder;
    this.#known = new Map(files.map(({ path, sha256 }) => [path, sha256]));
    const local = (await indexEvidence(evidenceDir)).files;
    for (const path of local.keys()) if (!this.#known.has(path)) rmSync(join(evidenceDir, path));
    for (const { path, sha256 } of files) {
      if (local.get(path) === sha256) continue;
      const chunks: Buffer[] = [];
      for (let more = true; more; ) {
        const read = await api.call("readevidence", { session_id, path, offset: chunks.length * EVIDENCE_CHUNK_BYTES });
        chunks.push(Buffer.from(read.content, "base64"));
        more = read.more;
      }
      writeFileAtomic(join(evidenceDir, path), Buffer.concat(chunks));
    }
  }

  async push(folder: Folder): Promise<void> {
    const { api, sessionId: session_id, evidenceDir, record } = folder;
    const { files, oversized } = await indexEvidence(evidenceDir);
    for (const path of this.#known.keys()) {
      if (!files.has(path)) await api.call("putevidence", { session_id, path, content: null });
    }
    for (const [path, sha256] of files) if (this.#known.get(path) !== sha256) await upload(folder, path);
    this.#known = files;
    const limit = `${LARGEST_EVIDENCE_BYTES >> 20} MiB`;
    if (oversized.length > 0) record.remark(`Evidence over ${limit} stays on its host: ${listSome(oversized)}.`);
  }
}

async function upload({ api, sessionId: session_id, evidenceDir }: Folder, path: string): Promise<void> {
  const whole = readFileSync(join(evidenceDir, path));
  for (let offset = 0, more = true; more; offset += EVIDENCE_CHUNK_BYTES) {
    const end = offset + EVIDENCE_CHUNK_BYTES;
    more = end < whole.length;
    await api.call("putevidence", { session_id, path, offset, more, content: whole.toString("base64", offset, end) });
  }
}
