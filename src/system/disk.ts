import { existsSync, statfsSync } from "node:fs";
import { dirname } from "node:path";

export interface DiskSpace {
  /** The folder that was measured: the one asked for, or its nearest parent that exists. */
  path: string;
  freeBytes: number;
  freeMb: number;
  blockBytes: number;
}

/** The free space on the disk that holds `path`, or will hold it. */
export function diskSpace(path: string): DiskSpace {
  if (!existsSync(path)) return diskSpace(dirname(path));
  const { bavail, bsize } = statfsSync(path);
  const freeBytes = bavail * bsize;
  return { path, freeBytes, freeMb: Math.floor(freeBytes / 2 ** 20), blockBytes: bsize };
}
