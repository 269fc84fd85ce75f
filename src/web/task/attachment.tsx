import type { Output as Reply } from "../../api/actions.js";
import { useQuery } from "../data/query.js";
import { Dialog, dialog } from "../ui/dialog.js";
import { Loaded } from "../ui/states.js";
import { Output } from "./output.js";

export type EvidenceFile = Reply<"listevidence">["files"][number];

/** One evidence file, as a picture or as text. It has no address of its own, so it can never run as a page. */
export function Attachment({ taskId, file, alt }: { taskId: string; file: EvidenceFile; alt: string }) {
  const query = useQuery("getevidence", { task_id: taskId, path: file.path }, { version: file.modified_at });
  return (
    <Loaded query={query}>
      {({ media_type, content, truncated }) => {
        if (media_type === "text/plain") {
          return (
            <>
              {truncated && (
                <p class="hint">This is the end of the file. The whole is in the task's evidence folder.</p>
              )}
              <Output text={content} />
            </>
          );
        }
        const picture = () => <img src={`data:${media_type};base64,${content}`} alt={alt} />;
        const enlarge = () =>
          dialog.set(
            <Dialog title={file.path} wide>
              {picture()}
            </Dialog>,
          );
        return (
          <button type="button" class="picture" title="Enlarge" onClick={enlarge}>
            {picture()}
          </button>
        );
      }}
    </Loaded>
  );
}
