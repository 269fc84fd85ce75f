import { useQuery } from "../data/query.js";
import { Fold } from "../ui/fold.js";
import { fileSize } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { Section } from "../ui/page.js";
import { Empty, Loaded } from "../ui/states.js";
import { Attachment } from "./attachment.js";
import { Comparison, pairsOf } from "./comparison.js";
import type { Detail } from "./detail.js";

export function Evidence({ task }: Detail) {
  return (
    <Loaded query={useQuery("listevidence", { task_id: task.id }, { gapMs: 2000 })}>
      {({ files }) => {
        const pairs = pairsOf(files);
        if (files.length === 0) {
          return (
            <Empty icon="file" title="No evidence">
              <p>Give the project a preview, and Crew photographs a visible change before and after.</p>
            </Empty>
          );
        }
        return (
          <>
            {pairs.length > 0 && <Comparison taskId={task.id} pairs={pairs} />}
            <Section title="Files" aside={<span class="count">{files.length}</span>}>
              <div class="panel list">
                {files.map((file) => (
                  <Fold
                    key={file.path}
                    summary={
                      <>
                        <Icon name="file" tone="muted" />
                        <span class="mono path grow">{file.path}</span>
                        <span class="muted figure">{fileSize(file.bytes)}</span>
                      </>
                    }
                  >
                    <Attachment taskId={task.id} file={file} alt={file.path} />
                  </Fold>
                ))}
              </div>
            </Section>
          </>
        );
      }}
    </Loaded>
  );
}
