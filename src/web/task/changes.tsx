import { useMemo, useState } from "preact/hooks";
import { useQuery } from "../data/query.js";
import { Segments } from "../ui/form.js";
import { plural, shortId } from "../ui/format.js";
import { Button, Collapsible, Empty, Loaded } from "../ui/layout.js";
import { Badge } from "../ui/marks.js";
import type { TaskDetail } from "./detail.js";
import { type PatchFile, parsePatch } from "./patch.js";

/** Files start open until this many lines are shown. */
const OPEN_LINES = 1500;
const PAGE_LINES = 2000;
const SIDES = { latest: "Not yet landed", landed: "Landed" };
const SIGNS = { added: "+", removed: "−", same: " ", note: " " };

export function Changes({ task, events }: TaskDetail) {
  const [side, choose] = useState<keyof typeof SIDES>("latest");
  const options = task.status === "running" ? { gapMs: 3000 } : { version: task.updated_at };
  const query = useQuery("getdiff", { task_id: task.id, landed: side === "landed" }, options);
  const hasBoth =
    events.some(({ type }) => type === "landed") && (side === "landed" || query.data?.source === "unlanded");
  return (
    <div class="stack">
      {hasBoth && <Segments label="Which work" value={side} onChange={choose} options={SIDES} />}
      <Loaded query={query}>
        {({ source, changes }) =>
          source === "none" ? (
            <Empty icon="commit" title="No changes">
              <p>The diff appears here once an agent edits a file.</p>
            </Empty>
          ) : (
            changes.map(({ base, head, patch }) => (
              <Change
                key={base}
                heading={source === "landed" ? `Landed as ${shortId(head)}` : "Not yet landed"}
                patch={patch}
              />
            ))
          )
        }
      </Loaded>
    </div>
  );
}

function Change({ heading, patch }: { heading: string; patch: string }) {
  const files = useMemo(() => parsePatch(patch), [patch]);
  const total = (side: "added" | "removed") => files.reduce((sum, file) => sum + file[side], 0);
  let lines = 0;
  return (
    <>
      <p class="meta">
        <strong>{heading}</strong>
        <span>{plural(files.length, "file")}</span>
        <Counts added={total("added")} removed={total("removed")} />
      </p>
      {files.map((file, index) => {
        lines += file.lines.length;
        const summary = (
          <>
            <span class="mono path">{file.path}</span>
            {file.remarks.map((remark) => (
              <Badge key={remark}>{remark}</Badge>
            ))}
            <span class="grow" />
            <Counts {...file} />
          </>
        );
        return (
          <Collapsible key={`${file.path} ${index}`} class="panel diff" summary={summary} open={lines <= OPEN_LINES}>
            <Lines file={file} />
          </Collapsible>
        );
      })}
    </>
  );
}

function Counts({ added, removed }: Pick<PatchFile, "added" | "removed">) {
  return (
    <span class="figure">
      <span class="tone-good">+{added}</span> <span class="tone-bad">−{removed}</span>
    </span>
  );
}

function Lines({ file }: { file: PatchFile }) {
  const [shown, show] = useState(PAGE_LINES);
  return (
    <>
      {file.lines.slice(0, shown).map(({ kind, text, before, after }, index) => (
        <div key={index} class={`line ${kind}`} data-before={before} data-after={after}>
          <span class="sign">{SIGNS[kind]}</span>
          <span class="plain">{text}</span>
        </div>
      ))}
      {file.lines.length > shown && (
        <Button kind="quiet" text="Show more lines" onClick={() => show(shown + PAGE_LINES)} />
      )}
    </>
  );
}
