import { useRef, useState } from "preact/hooks";
import type { Task } from "../../api/task.js";
import { send } from "../data/api.js";
import { activity, cards, filterCards, useProject } from "../data/board.js";
import { useCell } from "../data/cell.js";
import { useQuery } from "../data/query.js";
import { taskLink } from "../data/route.js";
import { announce, useAction } from "../ui/action.js";
import { closeDialog, Dialog, dialog } from "../ui/dialog.js";
import { asOptions, Field, Form } from "../ui/form.js";
import { shortId } from "../ui/format.js";
import { Button, Problem } from "../ui/layout.js";
import { StatusIcon } from "../ui/marks.js";
import { NoProject } from "./fixes.js";

export const PRIORITY_OPTIONS = Object.entries({ high: "High", normal: "Normal", low: "Low" });

export const fileTask = () => dialog.set(<TaskForm />);
export const editTask = (task: Task) => dialog.set(<TaskForm task={task} />);

function draftOf(task: Task | undefined, project: string) {
  return {
    title: task?.title ?? "",
    description: task?.description ?? "",
    acceptance: task?.acceptance.join("\n") ?? "",
    project: task?.project ?? project,
    workflow: task?.workflow ?? "",
    priority: task?.priority ?? "normal",
    deps: task?.deps ?? [],
  };
}

type Draft = ReturnType<typeof draftOf>;

function fieldsOf(draft: Draft) {
  const acceptance = draft.acceptance.split("\n").flatMap((line) => line.trim() || []);
  return { ...draft, title: draft.title.trim(), workflow: draft.workflow || null, acceptance };
}

/** Only what was edited is sent: Triage may have chosen the workflow since the form was opened. */
function editsOf(before: Draft, after: Draft): object {
  const old = new Map(Object.entries(fieldsOf(before)));
  const edited = ([name, value]: [string, unknown]) => JSON.stringify(value) !== JSON.stringify(old.get(name));
  return Object.fromEntries(Object.entries(fieldsOf(after)).filter(edited));
}

function TaskForm({ task }: { task?: Task }) {
  const projects = useCell(activity)?.projects ?? [];
  const original = draftOf(task, useProject() ?? projects[0]?.id ?? "");
  const [edits, setEdits] = useState<Partial<Draft>>({});
  const draft = { ...original, ...edits };
  // Made once, so that sending the form again after a lost reply files nothing twice.
  const [id] = useState(() => task?.id ?? crypto.randomUUID());
  const workflows = useQuery("listworkflows", {}, { version: "" }).data?.workflows ?? [];
  const action = useAction();
  const bind = (name: Exclude<keyof Draft, "deps">) => ({
    value: draft[name],
    onChange: (value: string) => setEdits((old) => ({ ...old, [name]: value })),
  });

  async function save(): Promise<void> {
    if (task) await send("updatetask", { id, ...editsOf(original, draft) });
    else await send("createtask", { id, ...fieldsOf(draft), filed_by: "human" });
    closeDialog();
    announce(`${task ? "Saved" : "Filed"} ${shortId(id)}.`, task ? undefined : taskLink(id));
  }

  if (projects.length === 0) {
    return (
      <Dialog title="New task">
        <NoProject />
      </Dialog>
    );
  }
  const names = new Set([...workflows.map(({ name }) => name).filter((name) => name !== "revert"), draft.workflow]);
  names.delete("");
  return (
    <Dialog title={task ? `Edit ${shortId(id)}` : "New task"}>
      <Form onSubmit={() => action.run(save)}>
        <Field
          label="Title"
          required
          maxLength={task ? 200 : 160}
          placeholder="What should be done?"
          {...bind("title")}
        />
        <Field
          label="Description"
          rows={4}
          maxLength={5000}
          placeholder="What an agent needs to know. Markdown works."
          {...bind("description")}
        />
        <Field label="Acceptance criteria" rows={2} placeholder="One on each line" {...bind("acceptance")} />
        <div class="field-row">
          <Field label="Project" options={asOptions(projects.map((one) => one.id))} {...bind("project")} />
          <Field label="Workflow" options={[["", "Triage decides"], ...asOptions([...names])]} {...bind("workflow")} />
          <Field label="Priority" options={PRIORITY_OPTIONS} {...bind("priority")} />
        </div>
        <DepsField own={id} deps={draft.deps} onChange={(deps) => setEdits((old) => ({ ...old, deps }))} />
        <Problem text={action.problem} />
        <div class="buttons end">
          <span class="hint grow">{workflows.find(({ name }) => name === draft.workflow)?.description}</span>
          <Button type="submit" kind="primary" text={task ? "Save" : "File task"} aria-busy={action.busy} />
        </div>
      </Form>
    </Dialog>
  );
}

const MOST_MATCHES = 5;

function DepsField({ own, deps, onChange }: { own: string; deps: string[]; onChange: (deps: string[]) => void }) {
  const all = useCell(cards);
  const [text, setText] = useState("");
  const field = useRef<HTMLInputElement>(null);
  const wanted = text.trim().toLowerCase();
  const fits = ({ id, title }: { id: string; title: string }) =>
    id !== own && !deps.includes(id) && (id.startsWith(wanted) || title.toLowerCase().includes(wanted));
  const matches = wanted ? filterCards(all, undefined, fits).slice(0, MOST_MATCHES) : [];
  const change = (next: string[]) => {
    onChange(next);
    setText("");
    field.current?.focus();
  };
  return (
    <div class="field">
      <label for="deps">Waits for</label>
      {deps.map((id) => {
        const title = all?.get(id)?.title ?? shortId(id);
        return (
          <div key={id} class="chip row">
            <span class="clip">{title}</span>
            <Button
              kind="quiet square"
              icon="close"
              aria-label={`Stop waiting for ${title}`}
              onClick={() => change(deps.filter((one) => one !== id))}
            />
          </div>
        );
      })}
      <input
        ref={field}
        id="deps"
        type="text"
        autoComplete="off"
        placeholder="Find a task by title or id"
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || !wanted) return;
          event.preventDefault();
          event.stopPropagation();
          if (matches[0]) change([...deps, matches[0].id]);
        }}
      />
      {matches.map(({ id, title, status }) => (
        <button key={id} type="button" class="match row" onClick={() => change([...deps, id])}>
          <StatusIcon status={status} />
          <span class="clip grow">{title}</span>
          <span class="id">{shortId(id)}</span>
        </button>
      ))}
      {wanted && matches.length === 0 && <p class="hint">No task matches.</p>}
    </div>
  );
}
