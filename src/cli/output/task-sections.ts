// What `crew show` prints beyond the steps. A workflow with more to show adds a line to one of these tables.
import { z } from "zod";
import type { Receipt } from "../../api/session.js";
import type { Task } from "../../api/task.js";
import { acceptanceSection } from "./acceptance.js";
import { type Line, paint } from "./output.js";
import { table } from "./table.js";

/** One with no lines is left out. */
export interface Section {
  title: string;
  lines: Line[];
}

/** By the task's field. `shorten` cuts a long text unless `--full` was given. */
export const TASK_SECTIONS: Record<string, (task: Task, shorten: (text: string) => Line[]) => Section> = {
  description: ({ description }, shorten) => ({ title: "Description", lines: shorten(description) }),
  brief: ({ brief }, shorten) => ({ title: "Brief", lines: shorten(brief ?? "") }),
  acceptance: ({ acceptance }) => ({ title: "Acceptance", lines: acceptance.map((criterion) => `- ${criterion}`) }),
};

const checkDetail = z.object({ commands: z.array(z.string()), flaky: z.array(z.string()) });

/** By a receipt's kind. Each gets the task's latest receipt of that kind. */
export const RECEIPT_SECTIONS: Record<string, (receipt: Receipt) => Section> = {
  acceptance: acceptanceSection,
  check({ detail }) {
    const { commands = [], flaky = [] } = checkDetail.safeParse(detail).data ?? {};
    const result = (command: string) => (flaky.includes(command) ? paint("yellow", "flaky") : paint("green", "passed"));
    const lines = table(commands, [
      { header: "", cell: result },
      { header: "", cell: (command) => command },
    ]);
    return { title: "Checks", lines };
  },
};
