import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { MAX_NOTES_CHARS } from "../../src/api/session.js";
import { transcriptFile } from "../../src/task/transcript.js";
import { makeCrew } from "../support/crew.js";

const flood = (bytes) => `yes "A line of a build's log, as long as such lines are." | head -c ${bytes}; echo`;

/** Lands a task whose agent and check each print this many bytes, and expects a bounded part of it to be kept. */
export async function surviveFlood(bytes) {
  // Only Linux tells a process's peak memory to another.
  const peak = (name) => `grep -s VmHWM /proc/$PPID/status > "$STAGE/${name}"`;
  const crew = await makeCrew({
    processes: true,
    agent: {
      Triage: `${peak("before")}; echo Small.`,
      Write: `echo Text. > a.md; ${flood(bytes)}; pass`,
      Review: `${peak("after")}; pass`,
    },
    project: { checks: [flood(bytes)] },
  });
  const id = await crew.add("Chatty", { workflow: "docs" });
  await crew.drain();
  expect(await crew.status(id)).toBe("done");

  const [{ notes }] = await crew.sessions(id, "Write");
  expect(notes.length).toBeLessThanOrEqual(MAX_NOTES_CHARS);
  expect(notes).toMatch(/^\[… cut …\].*VERDICT: PASS$/s);
  expect(crew.prompt(id, "Review").length).toBeLessThan(40_000);
  const transcript = transcriptFile(crew.home, id);
  expect(statSync(transcript).size).toBeLessThan(12_000_000);
  expect(readFileSync(transcript, "utf8")).toContain("This session's transcript is full.");
  if (!existsSync("/proc/self/status")) return;
  const megabytes = (name) => Number(/\d+/.exec(readFileSync(join(crew.stage, name), "utf8"))[0]) / 1024;
  expect(megabytes("after") - megabytes("before")).toBeLessThan(75);
}
