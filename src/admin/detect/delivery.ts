import { ForgeError, type ForgeHost } from "../../forge/forge.js";
import { openForge, repositoryAt } from "../../forge/open.js";
import { gitHubHost } from "../../settings/forge.js";
import type { Detected } from "./project.js";

/** `pr` if GitHub protects the target. `doubt` says why GitHub could not be asked. */
export async function detectDelivery(
  { home, settings }: Pick<ForgeHost, "home" | "settings">,
  { remoteUrl, target }: Detected,
): Promise<{ delivery?: "pr"; doubt?: string }> {
  const forge_repo = remoteUrl && repositoryAt(gitHubHost(settings.github), remoteUrl);
  if (!forge_repo) return {};
  try {
    const forge = await openForge({ home, settings, project: { id: forge_repo, env: [], forge_repo } }, remoteUrl);
    return (await forge.isProtected(target.branch)) ? { delivery: "pr" } : {};
  } catch (error) {
    if (error instanceof ForgeError) return { doubt: error.message };
    throw error;
  }
}
