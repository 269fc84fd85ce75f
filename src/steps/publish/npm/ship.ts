import type { Outcome } from "../../../step-kit/outcome.js";
import { formatDuration } from "../../../system/clock.js";
import { crashPoint } from "../../../system/crash-point.js";
import { shortId } from "../../../system/text.js";
import { finishPublication } from "../publication.js";
import { pollUntil } from "../watch.js";
import { dropRelease, saveRelease } from "./ledger.js";
import type { PlannedRelease } from "./plan.js";
import { lookFor, type Package, upload, type VersionLookup } from "./registry.js";
import { packTarball } from "./tarball.js";

/** Packs the release's commit, which is checked out, and uploads it. A registry takes a version only once. */
export async function ship(pack: Package, planned: PlannedRelease): Promise<Outcome> {
  const { context, manifest } = pack;
  // What mends the fault may be a commit, so unless an earlier upload may have arrived, a retry starts from the tip.
  const giveUp = async (outcome: Outcome) => {
    if (planned.tarballs.length === 0) await dropRelease(context, manifest.name, planned);
    return outcome;
  };
  const tarball = await packTarball(pack);
  if (tarball.kind !== "packed") return giveUp(tarball);
  const { file, integrity, shasum } = tarball;
  const others = planned.tarballs.filter((other) => other.integrity !== integrity);
  const release = { ...planned, tarballs: [...others, { integrity, shasum }] };
  await saveRelease(context, manifest.name, release);
  crashPoint("publish:packed");

  const result = await upload(pack, file);
  if ("problem" in result) {
    // An error can come after the registry has stored the version, and giving up then would publish the work twice.
    const seen = await lookFor(pack, release);
    if (seen.kind === "ours") return outcomeOfLookup(pack, release, seen);
    const reason = `The registry did not accept ${manifest.name}@${release.version}: ${result.problem}`;
    return result.kind === "refused" ? giveUp({ kind: "parked", reason }) : { kind: "failed", reason };
  }
  crashPoint("publish:uploaded");
  const sent = { ...release, sent: true };
  await saveRelease(context, manifest.name, sent);
  crashPoint("publish:upload-recorded");
  return confirm(pack, sent);
}

/** Waits for the registry to serve the very tarball that was sent. Anything less is no publication. */
export async function confirm(pack: Package, release: PlannedRelease): Promise<Outcome> {
  const { settings, signal } = pack.context;
  const settled = ({ kind }: VersionLookup) => kind === "ours" || kind === "foreign";
  return outcomeOfLookup(
    pack,
    release,
    await pollUntil(() => lookFor(pack, release), settled, { waitMs: settings.limits.registryLagMs, signal }),
  );
}

export async function outcomeOfLookup(pack: Package, planned: PlannedRelease, seen: VersionLookup): Promise<Outcome> {
  const { version, commit } = planned;
  const { context, manifest, cwd } = pack;
  const release = `${manifest.name}@${version}`;
  if (seen.kind === "ours") {
    const summary = `Published ${release} from ${shortId(commit)}, and the registry serves that tarball.`;
    return finishPublication(context, { commit, summary, version, integrity: seen.integrity }, cwd);
  }
  if (seen.kind === "foreign") {
    await dropRelease(context, manifest.name, planned);
    const reason = `The registry's ${release} is not the tarball that Crew packed. A retry publishes the next version.`;
    return { kind: "parked", reason };
  }
  const waited = formatDuration(context.settings.limits.registryLagMs);
  const cause = seen.kind === "absent" ? "does not show it." : `cannot be read: ${seen.problem}`;
  const reason = `${release} was sent, and after ${waited} the registry ${cause} A retry looks again, and sends nothing.`;
  return { kind: "parked", reason };
}
