import { z } from "zod";
import { variableName } from "../system/command.js";

const PUBLIC_API = "https://api.github.com";

const github = z.strictObject({
  /** For GitHub Enterprise Server, `https://HOST/api/v3`. */
  apiUrl: z
    .url({ protocol: /^https?$/, error: "expected an http(s) URL" })
    .transform((url) => url.replace(/\/+$/, ""))
    .default(PUBLIC_API),
  /** The only place to look for the token. Without it, the usual variables and then `gh`. */
  tokenEnv: variableName.optional(),
  /** One request. */
  timeoutMs: z.int().positive().default(30_000),
  /** How long a commit on which no CI has reported is kept from `auto_merge`, since CI may be about to start. */
  ciGraceMs: z.int().nonnegative().default(120_000),
});

export const forgeSettings = { github: github.prefault({}) };

export type GitHubSettings = z.output<typeof github>;

/** The host in the remotes of the repositories that this API serves. */
export function gitHubHost({ apiUrl }: GitHubSettings): string {
  return new URL(apiUrl).hostname.replace(/^api\.(?=github\.com$|.+\.ghe\.com$)/, "");
}

/** The token's variables, best first. As with `gh`, a token for github.com is never sent to an Enterprise Server. */
export function tokenVariables(settings: GitHubSettings): string[] {
  if (settings.tokenEnv) return [settings.tokenEnv];
  const hosted = /^github\.com$|\.ghe\.com$/.test(gitHubHost(settings));
  return hosted ? ["GH_TOKEN", "GITHUB_TOKEN"] : ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
}
