import { useState } from "preact/hooks";
import { syncActivity } from "../data/board.js";
import { announce, useAction } from "../ui/action.js";
import { Field, type FieldProps, Form } from "../ui/form.js";
import { Section } from "../ui/page.js";
import { Problem } from "../ui/states.js";

export interface Setting extends Omit<FieldProps, "value" | "onChange"> {
  name: string;
}

interface Props<Kind extends Setting> {
  title: string;
  fields: readonly Kind[];
  read: (field: Kind) => string;
  /** Gets only what was edited, so that nobody else's change is undone. */
  save: (edits: [Kind, string][]) => Promise<void>;
}

/** Settings that are saved together. A field follows the board until it is edited. */
export function Group<Kind extends Setting>({ title, fields, read, save }: Props<Kind>) {
  const [drafts, setDrafts] = useState<Record<string, string>>({});
  const deed = useAction();
  const edits = fields.flatMap((field): [Kind, string][] => {
    const draft = drafts[field.name];
    return draft === undefined || draft === read(field) ? [] : [[field, draft]];
  });
  async function submit(): Promise<void> {
    await save(edits);
    await syncActivity();
    setDrafts({});
    announce("Saved.");
  }
  return (
    <Section title={title}>
      <Form class="panel list settings" onSubmit={() => edits.length > 0 && deed.run(submit)}>
        {fields.map((field) => {
          const { label, hint, placeholder, options, rows, mono, name } = field;
          return (
            <Field
              key={name}
              {...{ label, hint, placeholder, options, rows, mono }}
              value={drafts[name] ?? read(field)}
              onChange={(value) => setDrafts((old) => ({ ...old, [name]: value }))}
            />
          );
        })}
        {edits.length > 0 && (
          <div class="entry buttons end">
            <div class="grow">
              <Problem text={deed.problem} />
            </div>
            <button type="button" class="button quiet" onClick={() => setDrafts({})}>
              Discard
            </button>
            <button type="submit" class="button primary" aria-busy={deed.busy}>
              Save
            </button>
          </div>
        )}
      </Form>
    </Section>
  );
}
