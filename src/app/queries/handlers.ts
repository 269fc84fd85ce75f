import type { HostHandlers } from "../../board/context.js";
import type { Home } from "../../settings/home.js";

/** Each loads when it is first called, since most commands need none of them. */
export function insightHandlers(home: Home): HostHandlers {
  return {
    explaintasks: async (api, input) => (await import("./explain.js")).explainTasks(home, api, input),
    getdiff: async (api, input) => (await import("./diff.js")).getDiff(home, api, input),
    gettranscript: async (api, input) => (await import("./transcript.js")).getTranscript(home, api, input),
    gethost: async (api) => (await import("./host.js")).getHost(home, api),
    getstatus: async (api) => (await import("./status.js")).getStatus(home, api),
    listevidence: async (api, input) => (await import("./web-evidence.js")).listEvidence(home, api, input),
    getevidence: async (_, input) => (await import("./web-evidence.js")).getEvidence(home, input),
    getplaytests: async (api, input) => (await import("./web-playtests.js")).getPlaytests(home, api, input),
    getcatalog: async (_, input) => (await import("./catalog.js")).getCatalog(home, input),
    appendtranscript: async (api, input) =>
      (await import("../../hosts/evidence-actions.js")).appendTranscript(home, api, input),
    indexevidence: async (api, input) =>
      (await import("../../hosts/evidence-actions.js")).listForHost(home, api, input),
    readevidence: async (api, input) => (await import("../../hosts/evidence-actions.js")).readForHost(home, api, input),
    putevidence: async (api, input) => (await import("../../hosts/evidence-actions.js")).putEvidence(home, api, input),
    async listworkflows() {
      const { loadCatalog } = await import("../../workflow/load.js");
      const workflows = loadCatalog(home).workflows.map(({ name, description, steps }) => ({
        name,
        description,
        steps: steps.map((step) => step.name),
      }));
      return { workflows };
    },
  };
}
