import { ApiError } from "../../api/errors.js";
import type { Handlers } from "../context.js";
import { findHost, saveHost } from "../records/hosts.js";

const MOST_DECLINES = 500;

export const hostHandlers: Handlers<"reporthost" | "declinerun"> = {
  reporthost(context, { leaving, ...report }) {
    const { name, scope } = context.caller;
    if (scope !== "worker") {
      const fix = "Make one on the board's machine: crew token create NAME --scope worker";
      throw new ApiError("forbidden", `A host joins with a worker token of its own, and ${name} is none. ${fix}`);
    }
    const known = findHost(context, name);
    if (known?.online && known.instance !== report.instance) {
      throw new ApiError("conflict", `Another host is online with the token ${name}. Give each host its own.`);
    }
    const declined = known?.online ? known.declined : [];
    saveHost(context, { ...report, name, declined, online: !leaving, seen_at: context.now.toISOString() });
    return { name };
  },

  declinerun(context, { seconds, ...decline }) {
    const host = findHost(context, context.caller.name);
    if (!host) throw new ApiError("conflict", `${context.caller.name} has not joined. Call reporthost first.`);
    const others = host.declined.filter(({ task_id }) => task_id !== decline.task_id);
    const until = new Date(context.now.getTime() + seconds * 1000).toISOString();
    saveHost(context, { ...host, declined: [...others, { ...decline, until }].slice(-MOST_DECLINES) });
    return {};
  },
};
