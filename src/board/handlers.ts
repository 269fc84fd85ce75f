import { claimHandlers } from "./actions/claims.js";
import { eventHandlers } from "./actions/events.js";
import { hostHandlers } from "./actions/hosts.js";
import { lockHandlers } from "./actions/locks.js";
import { projectHandlers } from "./actions/projects.js";
import { providerHandlers } from "./actions/providers.js";
import { sessionHandlers } from "./actions/sessions.js";
import { stateHandlers } from "./actions/state.js";
import { steeringHandlers } from "./actions/steering.js";
import { taskHandlers } from "./actions/tasks.js";
import { tokenHandlers } from "./actions/tokens.js";
import { webHandlers } from "./actions/web.js";
import type { Handlers } from "./context.js";

/** An action in the API's table that has no handler here does not compile. */
export const handlers: Handlers = {
  ...taskHandlers,
  ...steeringHandlers,
  ...eventHandlers,
  ...claimHandlers,
  ...sessionHandlers,
  ...projectHandlers,
  ...providerHandlers,
  ...stateHandlers,
  ...tokenHandlers,
  ...hostHandlers,
  ...lockHandlers,
  ...webHandlers,
};
