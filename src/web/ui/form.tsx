import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { Sentence } from "./marks.js";

/** Ctrl+Enter or ⌘+Enter submits it from any field. */
export function Form(props: { class?: string; onSubmit: () => void; children: ComponentChildren }) {
  return (
    <form
      class={props.class ?? "stack"}
      onSubmit={(event) => {
        event.preventDefault();
        props.onSubmit();
      }}
      onKeyDown={(event) => {
        if (event.key !== "Enter" || !(event.metaKey || event.ctrlKey)) return;
        event.preventDefault();
        event.currentTarget.requestSubmit();
      }}
    >
      {props.children}
    </form>
  );
}

export interface FieldProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  hint?: string;
  placeholder?: string;
  /** Makes it a list to choose from: each value with its name. */
  options?: readonly (readonly [string, string])[];
  /** Makes it a text of several lines. */
  rows?: number;
  required?: boolean;
  maxLength?: number;
  mono?: boolean;
}

export function Field({ label, hint, options, rows, mono, onChange, value, ...rest }: FieldProps) {
  const id = useId();
  const shared = {
    id,
    value,
    class: mono ? "mono" : undefined,
    "aria-describedby": hint && `${id}-hint`,
    onInput: (event: { currentTarget: { value: string } }) => onChange(event.currentTarget.value),
  };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {options && (
        <select {...shared}>
          <Options options={options} />
        </select>
      )}
      {!options &&
        (rows ? (
          <textarea rows={rows} {...shared} {...rest} />
        ) : (
          <input type="text" autoComplete="off" {...shared} {...rest} />
        ))}
      {hint && (
        <p class="hint" id={`${id}-hint`}>
          <Sentence text={hint} />
        </p>
      )}
    </div>
  );
}

export function Options({ options }: Pick<FieldProps, "options">) {
  return options?.map(([value, name]) => (
    <option key={value} value={value}>
      {name}
    </option>
  ));
}

/** Options that are their own names. */
export const asOptions = (values: readonly string[]) => values.map((value) => [value, value] as const);

export function Segments<T extends string>(props: {
  label: string;
  value: T;
  /** Each value with its name. */
  options: Record<T, string>;
  onChange: (value: T) => void;
}) {
  const values: T[] = [];
  for (const value in props.options) values.push(value);
  return (
    <fieldset class="segments" aria-label={props.label}>
      {values.map((value) => (
        <button key={value} type="button" aria-pressed={value === props.value} onClick={() => props.onChange(value)}>
          {props.options[value]}
        </button>
      ))}
    </fieldset>
  );
}
