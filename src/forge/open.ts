import type { Settings } from "../settings/schema.js";
import { CrewError } from "../system/errors.js";
import type { Forge, ForgeHost, ForgeKind } from "./forge.js";
import { gitHub } from "./github/kind.js";

/** Every forge that Crew knows. A project whose remote matches none, and that sets `forge_repo`, is on the first. */
const FORGES: readonly [ForgeKind, ...ForgeKind[]] = [gitHub];

/** The forge that serves a remote, and the repository's name there. */
export function findForge(settings: Settings, remoteUrl: string): { kind: ForgeKind; repository: string } | undefined {
  for (const kind of FORGES) {
    const repository = repositoryAt(kind.site(settings), remoteUrl);
    if (repository) return { kind, repository };
  }
  return undefined;
}

/** `OWNER/NAME`, if the remote is a repository on `host`. It reads URLs and scp's `git@host:owner/name`. */
export function repositoryAt(host: string, remoteUrl: string): string | undefined {
  const parts =
    /^(?:[a-z+]+:\/\/(?:[^/]*@)?([^/:]+)(?::\d+)?\/|(?:[^/]*@)?([^/:]+):\/?)(\w[\w.-]*\/[\w.-]+?)(?:\.git)?\/?$/i;
  const [, inUrl, inScp, name] = parts.exec(remoteUrl) ?? [];
  return (inUrl ?? inScp)?.toLowerCase().replace(/^(ssh|www)\./, "") === host ? name : undefined;
}

/** The forge that has the project's repository. It makes no request. */
export async function openForge(host: ForgeHost, remoteUrl: string | undefined): Promise<Forge> {
  const { project, settings } = host;
  const found = remoteUrl ? findForge(settings, remoteUrl) : undefined;
  const repository = project.forge_repo ?? found?.repository;
  if (repository) return (found?.kind ?? FORGES[0]).open(host, repository);
  const sites = FORGES.map(({ site }) => site(settings)).join(" or ");
  const fixes = [
    ...FORGES.map(({ otherSites }) => otherSites),
    `behind an SSH alias: crew project set ${project.id} forge_repo OWNER/NAME`,
  ];
  throw new CrewError(
    `The remote of ${project.id} is no repository on ${sites}. ${fixes.join("; ")}. Any other host takes delivery branch.`,
  );
}
