import { useEffect } from "preact/hooks";
import type { Explanation } from "../../api/actions/machine.js";
import { call } from "./api.js";
import { Cell, useCell } from "./cell.js";
import { pulse } from "./live.js";
import { paced, sleep } from "./pace.js";

const known = new Cell<ReadonlyMap<string, Explanation>>(new Map());
const wishes = new Set<readonly string[]>();

const read = paced(async () => {
  // Lets all that one render shows share a call.
  await sleep(50);
  const only = [...new Set([...wishes].flat())].slice(0, 1000);
  if (document.hidden) return;
  const { explanations } = only.length > 0 ? await call("explaintasks", { only }) : { explanations: [] };
  known.set(new Map(explanations.map((one) => [one.task_id, one])));
}, 1000);
pulse.listen(read);

/** Why open tasks wait. It takes a whole plan to say, so the page asks seldom, and only about what it shows. */
export function useExplanations(ids: readonly string[]): ReadonlyMap<string, Explanation> {
  useEffect(() => {
    wishes.add(ids);
    if (ids.some((id) => !known.value.has(id))) void read();
    return () => {
      wishes.delete(ids);
    };
  }, [ids.join()]);
  return useCell(known);
}
