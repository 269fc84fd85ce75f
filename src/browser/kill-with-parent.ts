import { randomUUID } from "node:crypto";
import type { ProcessRequest } from "../system/run-process.js";

/**
 * Forks a watcher, then becomes the program. The watcher blocks on stdin, a pipe whose other end only this
 * process holds, so the kernel wakes it however this process dies. It then ends the process group, and
 * whatever left the group but still carries the mark in its environment.
 */
const SCRIPT = `
mark=$1; shift
exec 3<&0
( (
  trap '' TERM HUP
  read -r _ <&3
  kill -TERM 0
  sleep 1
  if [ -e /proc/self/environ ]
  then strays=$(grep -lF "CREW_TETHER=$mark" /proc/[0-9]*/environ | cut -d/ -f3)
  else strays=$(ps -axEww -o pid=,command= | awk -v mark="$mark" 'index($0, "CREW_TETHER=" mark) { print $1 }')
  fi
  kill -KILL $strays 0
) >/dev/null 2>&1 & )
export CREW_TETHER="$mark"
exec "$@" 3<&-
`;

/**
 * Runs a server so that it ends with this process, even after a SIGKILL that no successor follows.
 * Its stdin stays open, which also suits the dev servers that quit when theirs closes.
 */
export function killWithParent(
  command: string,
  args: readonly string[],
): Pick<ProcessRequest, "command" | "args" | "stdin"> {
  return { command: "/bin/sh", args: ["-c", SCRIPT, "preview", randomUUID(), command, ...args], stdin: () => {} };
}
