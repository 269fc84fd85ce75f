/**
 * Left to itself V8 gives a busy process 48 MB for young objects, and lets old garbage pile up for longer than a worker
 * lives. There may be a hundred workers, and each mostly waits.
 */
export const WORKER_FLAGS = ["--max-semi-space-size=2", "--expose-gc"];
