import type { CliAdapter } from "./adapter.js";
import { kimiClient } from "./kimi-acp.js";
import { prepareKimiHome } from "./kimi-home.js";

/** Driven over ACP, since its print mode takes the prompt as one argument and no images. */
export const kimi: CliAdapter = {
  title: "Kimi Code",
  install: "npm install -g @moonshot-ai/kimi-code",
  testedVersion: "2.1.0",
  login: "kimi login",
  locations: ["KIMI_CODE_HOME"],
  attachesImages: true,
  reportsCost: false,

  sandboxObstacle: async () => "it comes without one",

  launch(call, progress) {
    const home = prepareKimiHome(call);
    return {
      args: ["acp"],
      env: {
        KIMI_CODE_HOME: home,
        KIMI_CODE_NO_AUTO_UPDATE: "1",
        KIMI_LOOP_MAX_STEPS_PER_TURN: String(call.request.maxTurns),
      },
      ...kimiClient(call, progress, home),
    };
  },
};
