import parseDiff from "parse-diff";

/** The last line of a patch that was too long to send whole. */
const CUT = "[The patch is cut here.]";

interface PatchLine {
  kind: "added" | "removed" | "same" | "note";
  text: string;
  before?: number;
  after?: number;
}

export interface PatchFile {
  path: string;
  /** Such as "new", "binary" or "renamed from a.ts". */
  remarks: string[];
  added: number;
  removed: number;
  lines: PatchLine[];
}

const REMARKS: [RegExp, string][] = [
  [/^new file mode 120000/, "new link"],
  [/^new file mode .*/, "new"],
  [/^deleted file mode .*/, "deleted"],
  [/^rename from (.*)/, "renamed from $1"],
  [/^new mode (.*)/, "mode $1"],
  [/^Binary files .*/, "binary"],
];

/** Reads git's patch format. The library reads the hunks. It skips renames and binary files, and guesses at odd names. */
export function parsePatch(patch: string): PatchFile[] {
  const [, ...sections] = `\n${patch}`.split("\ndiff --git ");
  return sections.map((section) => {
    const [header = ""] = section.split("\n@@ ", 1);
    const [names = "", ...details] = header.split("\n");
    const renamed = details.find((line) => line.startsWith("rename to "))?.slice("rename to ".length);
    // Unless the file was renamed, the first line holds the same name twice: after `a/` and after `b/`.
    const path = renamed ? unquote(renamed) : unquote(names.slice((names.length + 1) / 2)).slice(2);
    const [file] = parseDiff(section.slice(header.length).replace(/\n+$/, ""));
    const lines = (file?.chunks ?? []).flatMap(({ content, changes }): PatchLine[] => [
      { kind: "note", text: content },
      ...changes.flatMap(linesOf),
    ]);
    if (lines.length > 0 && section.endsWith(`\n${CUT}`)) lines.push({ kind: "note", text: CUT });
    return {
      path,
      remarks: details.flatMap(remarksOf),
      added: file?.additions ?? 0,
      removed: file?.deletions ?? 0,
      lines,
    };
  });
}

function linesOf(change: parseDiff.Change): PatchLine[] {
  const text = change.content.slice(1);
  if (change.content === "" || change.content === CUT) return [];
  if (change.content.startsWith("\\")) return [{ kind: "note", text: change.content }];
  if (change.type === "add") return [{ kind: "added", text, after: change.ln }];
  if (change.type === "del") return [{ kind: "removed", text, before: change.ln }];
  return [{ kind: "same", text, before: change.ln1, after: change.ln2 }];
}

function remarksOf(line: string): string[] {
  const remark = REMARKS.find(([pattern]) => pattern.test(line));
  return remark ? [line.replace(...remark)] : [];
}

/** Git quotes a name that holds a quote, a backslash or a control character. Control characters stay escaped. */
function unquote(name: string): string {
  return name.startsWith('"') ? name.slice(1, -1).replace(/\\(["\\])/g, "$1") : name;
}
