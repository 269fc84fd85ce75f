import { useEffect, useMemo, useState } from "preact/hooks";
import type { Card } from "../../api/actions/web.js";
import { NoProject } from "../controls/fixes.js";
import { fileTask } from "../controls/task-form.js";
import { activity, cards, filterCards, useProject } from "../data/board.js";
import { Cell, useCell } from "../data/cell.js";
import { useQuery } from "../data/query.js";
import { Icon } from "../ui/icon.js";
import { Button, Empty, Page } from "../ui/layout.js";
import { arrange, COLUMNS, Column } from "./column.js";

const TYPING_MS = 250;

/** Outlives the page, so that a search is still there after a look at one of its results. */
const search = new Cell("");

export function BoardPage() {
  const all = useCell(cards);
  const projects = useCell(activity)?.projects ?? [];
  const project = useProject();
  const text = useCell(search).trim().toLowerCase();
  const deeper = useDeepSearch(text, project);
  const columns = useMemo(() => {
    const words = text.split(/\s+/);
    const found = new Set(deeper);
    const matches = ({ id, title }: Card) =>
      text === "" || found.has(id) || words.every((word) => title.toLowerCase().includes(word) || id.startsWith(word));
    return arrange(filterCards(all, project, matches));
  }, [all, project, text, deeper]);
  const [onPhone, showOnPhone] = useState<string | undefined>(undefined);
  const shown = onPhone ?? ["working", "held", "queued", "done"].find((key) => columns.get(key)?.length);
  const isEmpty = COLUMNS.every(({ key }) => !columns.get(key)?.length);

  return (
    <Page title="Board" kind="full" tools={<Search />}>
      {projects.length === 0 && <NoProject />}
      {projects.length > 0 && isEmpty && (
        <Empty icon={text ? "search" : "board"} title={text ? "No task matches" : "No tasks yet"}>
          <p>
            {text
              ? "Try fewer words, or another project."
              : "Say what you want done, and the crew takes it from there."}
          </p>
          <Button kind="primary" text="File a task" onClick={fileTask} />
        </Empty>
      )}
      {!isEmpty && (
        <>
          <fieldset class="segments column-switch" aria-label="Column">
            {COLUMNS.map(({ key, title }) => (
              <button key={key} type="button" aria-pressed={key === shown} onClick={() => showOnPhone(key)}>
                {title} <span class="count">{columns.get(key)?.length}</span>
              </button>
            ))}
          </fieldset>
          <div class="columns">
            {COLUMNS.map((column) => (
              <Column
                key={`${column.key} ${text} ${project}`}
                column={column}
                tasks={columns.get(column.key) ?? []}
                current={column.key === shown}
                showProject={!project && projects.length > 1}
              />
            ))}
          </div>
        </>
      )}
    </Page>
  );
}

function Search() {
  return (
    <label class="search">
      <Icon name="search" />
      <input
        id="search"
        type="text"
        aria-label="Search tasks"
        placeholder="Search"
        autoComplete="off"
        maxLength={200}
        value={useCell(search)}
        onInput={(event) => search.set(event.currentTarget.value)}
      />
      <kbd>/</kbd>
    </label>
  );
}

/** Titles are matched here, at each key. Descriptions are on the board, which is asked once the typing stops. */
function useDeepSearch(text: string, project: string | undefined): string[] | undefined {
  const [settled, settle] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => settle(text), TYPING_MS);
    return () => clearTimeout(timer);
  }, [text]);
  const input = text && settled === text ? { text, project, limit: 1000 } : null;
  return useQuery("searchtasks", input, { gapMs: 5000 }).data?.task_ids;
}
