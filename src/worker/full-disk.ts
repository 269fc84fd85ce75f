import { factOf } from "../api/facts.js";
import { isCurrent } from "../api/steering.js";
import type { Outcome } from "../step-kit/context.js";
import { freeMb } from "../system/disk.js";
import { keepFacts } from "../task/history.js";
import { locateProject } from "./clones.js";
import type { SessionRun } from "./session.js";

/** A write that did not fit may have been taken back since, so a disk with this little counts as full. */
const FULL_MB = 16;
const NO_ROOM = /ENOSPC|No space left|disk is full/i;
/** A task that fills the disk by itself must still run into the failure cap. */
const MOST_EXCUSES = 3;

/** A step that went wrong on a full disk is nobody's fault: it waits, and costs no attempt. */
export async function waitIfDiskFull({ crew, lease, resources }: SessionRun, outcome: Outcome): Promise<Outcome> {
  if (outcome.kind !== "failed" && outcome.kind !== "parked") return outcome;
  try {
    const { task_id } = lease.session;
    const { projects, ready_tasks } = await crew.api.call("getdispatchstate", { task_id });
    const listed = projects.find(({ id }) => id === ready_tasks.find((task) => task.id === task_id)?.project);
    const project = listed && locateProject(crew, listed).project;
    const places = [crew.home.root, resources.tempDir, project?.repo_path ?? [], project?.worktree_root ?? []].flat();
    const floor = NO_ROOM.test(outcome.reason) ? Math.max(FULL_MB, crew.settings.minFreeDiskMb) : FULL_MB;
    const full = places.find((place) => freeMb(place) < floor);
    if (full === undefined) return outcome;

    const { task, sessions } = await crew.api.call("gettask", { id: task_id });
    const excused = sessions.filter((session) => factOf(session, "full_disk") && isCurrent(task, session));
    if (excused.length >= MOST_EXCUSES) return outcome;
    keepFacts({ record: lease }, { full_disk: true });
    const notes = [outcome.reason, outcome.notes].filter(Boolean).join("\n\n");
    return { kind: "waiting", reason: `The disk that holds ${full} is full.`, notes };
  } catch {
    // With the board or a folder out of reach, nothing is known of the disk.
    return outcome;
  }
}
