import { useState } from "preact/hooks";
import { asOptions, Field, Segments } from "../ui/form.js";
import { Section } from "../ui/page.js";
import { Attachment, type EvidenceFile } from "./attachment.js";

interface Pair {
  stem: string;
  before?: EvidenceFile;
  after?: EvidenceFile;
  overlay?: EvidenceFile;
}

const SIDES = [
  ["before", /^baseline\/(?:baseline-)?([^/]+)\.png$/],
  ["after", /^postchange\/(?:postchange-)?([^/]+)\.png$/],
  ["overlay", /^composites\/([^/]+)-overlay\.png$/],
] as const;

export function pairsOf(files: readonly EvidenceFile[]): Pair[] {
  const pairs = new Map<string, Pair>();
  for (const [side, pattern] of SIDES) {
    for (const file of files) {
      const stem = pattern.exec(file.path)?.[1];
      if (stem) pairs.set(stem, { ...pairs.get(stem), stem, [side]: file });
    }
  }
  return [...pairs.values()];
}

export function Comparison({ taskId, pairs }: { taskId: string; pairs: Pair[] }) {
  const [stem, chooseStem] = useState("");
  const [view, chooseView] = useState<"sides" | "overlay">("sides");
  const pair = pairs.find((one) => one.stem === stem) ?? pairs[0];
  if (!pair) return null;
  const figure = (caption: string, file: EvidenceFile | undefined) => (
    <figure>
      <figcaption>{caption}</figcaption>
      {file ? (
        <Attachment taskId={taskId} file={file} alt={`${caption}: ${pair.stem}`} />
      ) : (
        <p class="column-hint">Not captured</p>
      )}
    </figure>
  );
  return (
    <Section title="Before and after">
      <div class="comparison-tools">
        <Field label="View" value={pair.stem} onChange={chooseStem} options={asOptions(pairs.map((one) => one.stem))} />
        <Segments
          label="Show"
          value={view}
          onChange={chooseView}
          options={[
            ["sides", "Side by side"],
            ["overlay", "Overlay"],
          ]}
        />
      </div>
      <div class="comparison">
        {view === "sides" && figure("Before", pair.before)}
        {view === "sides" && figure("After", pair.after)}
        {view === "overlay" && figure("Changed pixels, in red", pair.overlay)}
      </div>
    </Section>
  );
}
