import { gitHubHost } from "../settings/forge.js";
import { CrewError } from "../system/errors.js";
import type { Forge, ForgeHost } from "./forge.js";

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
  const site = gitHubHost(settings.github);
  const name = project.forge_repo ?? (remoteUrl && repositoryAt(site, remoteUrl));
  if (!name) {
    throw new CrewError(
      `The remote of ${project.id} is no repository on ${site}. For GitHub Enterprise set github.apiUrl in crew.json; ` +
        `behind an SSH alias: crew project set ${project.id} forge_repo OWNER/NAME. Any other host takes delivery branch.`,
    );
  }
  const { openGitHub } = await import("./github/github.js");
  return openGitHub(host, name);
}
