import { deploy as deployRelease, rollBack, type Switched } from "../../admin/release/deploy.js";
import { activeRelease, listReleases } from "../../admin/release/store.js";
import { runningDaemon } from "../../app/running-daemon.js";
import { pinnedReleases } from "../../dispatch/release-pins.js";
import type { Home } from "../../settings/home.js";
import type { CommandContext } from "../context.js";
import { interruption } from "../input.js";
import { EXIT, type JsonFlag, note, paint, print, printJson } from "../output/output.js";
import { printTable } from "../output/table.js";

const NONE = "There is no release, so Crew runs as it is installed. Make one with: crew release deploy SOURCE";

export async function deploy({ home }: CommandContext, source: string, options: JsonFlag): Promise<void> {
  report(home, await deployRelease(home, source, { say: note, signal: interruption() }), options);
}

export async function rollback({ home }: CommandContext, id: string | undefined, options: JsonFlag): Promise<void> {
  report(home, await rollBack(home, id, interruption()), options);
}

function report(home: Home, switched: Switched, { json }: JsonFlag): void {
  const { release, from, pruned } = switched;
  if (json) printJson(switched);
  else if (from === release.id) print(`${release.id} was already active.`);
  else print(`${release.id} is active${from ? `, in place of ${from}` : ""}.`);
  if (pruned.length > 0) note(`Pruned ${pruned.join(", ")}.`);
  if (from !== release.id && runningDaemon(home)) note("The daemon is moving to it. Workers finish on their own.");
}

export function list({ home }: CommandContext, { json }: JsonFlag): void {
  const [active, pinned] = [activeRelease(home), pinnedReleases(home)];
  const releases = listReleases(home).map((one) => ({ ...one, active: one.id === active, in_use: pinned.has(one.id) }));
  if (json) printJson({ releases });
  else if (releases.length === 0) note(NONE);
  else {
    printTable(releases, [
      { header: "RELEASE", cell: ({ id }) => id },
      { header: "STATE", cell: (one) => (one.active ? paint("green", "active") : one.in_use ? "in use" : "") },
      { header: "VERSION", cell: ({ version }) => version },
      { header: "DEPLOYED", cell: ({ deployed_at }) => `${deployed_at.slice(0, 16).replace("T", " ")} UTC` },
      { header: "SOURCE", cell: ({ source }) => source, shrinks: true },
    ]);
  }
}

export function current({ home }: CommandContext, { json }: JsonFlag): number {
  const release = listReleases(home).find(({ id }) => id === activeRelease(home)) ?? null;
  if (json) printJson({ release });
  else if (release) print(release.id);
  else note(NONE);
  return release ? EXIT.success : EXIT.failure;
}

export async function registry(context: CommandContext): Promise<void> {
  const entries = (await context.catalog()).workflows.map(({ name, steps, reworkTarget }) => [
    name,
    { steps: steps.map((step) => ({ name: step.name, identity: step.identity })), reworkTarget },
  ]);
  print(JSON.stringify(Object.fromEntries(entries), null, 2));
}
