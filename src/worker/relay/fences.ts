import { z } from "zod";
import { leaseMs } from "../../api/host.js";
import { joinedHostOf } from "../../api/session.js";
import type { StepContext } from "../../steps/context.js";
import { sleep } from "../../system/clock.js";
import type { Repository } from "../../worktree/contract.js";
import type { Lease } from "../lease.js";
import { turnOf } from "./carried.js";

const LONGEST_PAUSE_MS = 500;

/** Puts the board's locks in place of this machine's, and a permit on each landing. */
export function fenced(context: StepContext, lease: Lease): StepContext {
  const { repository, api, task, sessionId: session_id, signal, settings } = context;
  let inHand: { name: string; memo: unknown } | undefined;

  async function withLock<T>(name: string, group: string | undefined, work: (memo: unknown) => Promise<T>) {
    try {
      for (let pauseMs = 25; ; pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS)) {
        const { held, memo } = await api.call("takelock", { session_id, name, group });
        if (held) return await work(memo);
        await sleep(pauseMs, signal);
      }
    } finally {
      // The end of the session frees it too.
      await api.call("releaselock", { session_id, name }).catch(() => {});
    }
  }

  const lander: Repository["lander"] = {
    // The push alone would be safe. The lock spares the checks that a lost race wastes, and a host's tasks share it
    // so that they still ride one merge train.
    land: (request) =>
      withLock("landing", joinedHostOf(lease.session), () =>
        repository.lander.land({
          ...request,
          permitFor: session_id,
          async turnsElsewhere() {
            const { ready_tasks } = await api.call("getdispatchstate", {});
            return ready_tasks.flatMap((other) => (other.project === task.project && turnOf(other)) || []);
          },
        }),
      ),
    /** An earlier attempt's host may only be frozen, so the answer is final once that can no longer push. */
    async findLanded(commits) {
      const trouble = await repository.shared.prune(
        (found) => found.kind === "permit" && found.taskId === task.id && found.sessionId !== session_id,
      );
      return trouble ? { kind: "unreachable", reason: trouble.reason } : repository.lander.findLanded(commits);
    },
  };

  const exclusively: Repository["exclusively"] = (name, work) =>
    withLock(name, undefined, async (memo) => {
      inHand = { name, memo };
      await lease.save({});
      return lease.insist(leaseMs(settings.limits), work);
    });

  const memo: StepContext["memo"] = {
    read: () => inHand?.memo,
    async write(value) {
      if (!inHand) throw new Error("A memo belongs to a lock, and none is held.");
      await api.call("takelock", { session_id, name: inHand.name, memo: z.json().parse(value) });
      inHand.memo = value;
    },
  };
  return { ...context, memo, repository: { ...repository, lander, exclusively } };
}
