import { shortDigest } from "../../../api/plan-views.js";
import { type Profile, type ProfileOwner, profileFiles, readProfile } from "../../../task/profile.js";
import type { CommandContext } from "../../context.js";
import { findProject } from "../../lookup.js";
import { EXIT, type Line, oneLine, paint, print, printJson } from "../../output/output.js";

export async function showProfile(
  context: CommandContext,
  options: { project?: string; json?: boolean },
): Promise<number> {
  const owner = { home: context.home, project: await findProject(await context.api(), options.project) };
  const state = readProfile(owner);
  if (options.json) printJson(state);
  else if (state.kind === "none") print(`${owner.project.id} has no profile. Make one with: crew profile init`);
  else if (state.kind === "approved") {
    const { digest, by, at } = state.approval;
    print(...profileLines(owner, state.profile), `In use. ${by} approved the digest ${shortDigest(digest)} at ${at}.`);
  } else {
    const fix = state.profile
      ? "Review and approve it: crew profile init --from-file"
      : "Mend it, or: crew profile init";
    print(`Not in use: ${state.problem}.`, fix);
  }
  return state.kind === "unapproved" ? EXIT.needsPerson : EXIT.success;
}

export function profileLines(owner: ProfileOwner, profile: Profile): Line[] {
  const files = profileFiles(owner);
  return (["shared", "local"] as const).flatMap((scope): Line[] => [
    [paint("bold", scope === "shared" ? "Shared" : "Local"), paint("dim", `  ${files[scope]}`)],
    ...profile[scope].map(
      ({ topic, rule, sources }): Line => [
        `  ${oneLine(topic)}: ${oneLine(rule)}`,
        paint("dim", sources.length > 0 ? `  (${oneLine(sources.join(", "))})` : ""),
      ],
    ),
    ...(profile[scope].length === 0 ? ["  none"] : []),
    "",
  ]);
}
