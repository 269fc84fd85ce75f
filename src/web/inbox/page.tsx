import { useState } from "preact/hooks";
import type { Card } from "../../api/actions/web.js";
import { activity, cards, isOpen, needsPerson, pick, useProject } from "../data/board.js";
import { useCell } from "../data/cell.js";
import { NoProject } from "../steer/no-project.js";
import { fileTask } from "../steer/task-form.js";
import { plural } from "../ui/format.js";
import { Page, Section } from "../ui/page.js";
import { Empty } from "../ui/states.js";
import { Blocker, Login, useBlockers } from "./blockers.js";
import { Item } from "./item.js";

const PAGE = 30;

export function InboxPage() {
  const all = useCell(cards);
  const state = useCell(activity);
  const project = useProject();
  // The oldest first, so that a new one never moves a button from under the pointer.
  const held = pick(all, project, needsPerson).sort((a, b) => a.updated_at.localeCompare(b.updated_at));
  const open = pick(all, project, isOpen);
  const logins = state?.provider_pauses.filter(({ cause }) => cause === "login") ?? [];
  const blockers = useBlockers(open);
  const obstacles = logins.length + blockers.length;
  return (
    <Page title="Inbox" kind="narrow">
      {obstacles > 0 && (
        <Section title="Holding up the crew">
          {logins.map((pause) => (
            <Login key={pause.provider} pause={pause} />
          ))}
          {blockers.map((group) => (
            <Blocker key={group.key} group={group} />
          ))}
        </Section>
      )}
      <Group title="Questions and approvals" tasks={held.filter(({ pending }) => pending)} />
      <Group title="Parked" tasks={held.filter(({ pending }) => !pending)} />
      {state?.projects.length === 0 && <NoProject />}
      {state?.projects.length !== 0 && held.length + obstacles === 0 && (
        <Empty icon="inbox" title="Nothing waits for you">
          <p>
            {open.length > 0 ? `The crew has ${plural(open.length, "open task")}.` : "The crew has nothing to do."}{" "}
            Questions, approvals and parked tasks come here.
          </p>
          <button type="button" class="button primary" onClick={fileTask}>
            File a task
          </button>
        </Empty>
      )}
    </Page>
  );
}

function Group({ title, tasks }: { title: string; tasks: Card[] }) {
  const [shown, show] = useState(PAGE);
  if (tasks.length === 0) return null;
  return (
    <Section title={title} aside={<span class="count">{tasks.length.toLocaleString()}</span>}>
      {tasks.slice(0, shown).map((task) => (
        <Item key={task.id} task={task} />
      ))}
      {tasks.length > shown && (
        <button type="button" class="button" onClick={() => show(shown + PAGE)}>
          Show more
        </button>
      )}
    </Section>
  );
}
