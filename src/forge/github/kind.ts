import { gitHubHost } from "../../settings/forge.js";
import type { ForgeKind } from "../forge.js";

export const gitHub: ForgeKind = {
  name: "GitHub",
  site: ({ github }) => gitHubHost(github),
  otherSites: "For GitHub Enterprise set github.apiUrl in crew.json",
  open: async (host, repository) => (await import("./github.js")).openGitHub(host, repository),
};
