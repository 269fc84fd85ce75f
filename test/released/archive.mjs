// Turns a folder that holds a home and its repositories into text, and back. Whatever names the machine becomes a
// placeholder. The text is board.sql; files.jsonl, with a line for each empty folder, file, git object and git
// index; and replies.jsonl, with what the board said that it held.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { deflateSync } from "node:zlib";
import { DatabaseSync } from "@photostructure/sqlite";

/** The token is a secret, a lock is held by no file, and the log is never read back. */
const LEFT_OUT = /^home\/(token|board\.db.*|logs\/.*|run\/locks\/.*)$|\.git\/objects\/|\.lock$/;
const INDEX = /\.git\/.*index$/;
/** Above every system's limit, so that a recorded worker or agent is never taken for a process of this machine. */
const NO_PID = 9_999_999;

const git = (cwd, args, more) => execFileSync("git", args, { cwd, encoding: "utf8", stdio: "pipe", ...more });
const gitOnIndex = (root, index, args, input) =>
  git(join(root, index.split("/")[0]), args, { input, env: { ...process.env, GIT_INDEX_FILE: join(root, index) } });
const quote = (value) => (typeof value === "string" ? `'${value.replaceAll("'", "''")}'` : String(value));

const toLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
const fromLines = (text) => text.match(/.+/g).map((line) => JSON.parse(line));

/** The digest by which a receipt names what it is for. */
function digest(value) {
  const sorted = (_key, item) =>
    item?.constructor === Object ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  return createHash("sha256").update(JSON.stringify(value, sorted)).digest("hex");
}

/** A gated task's findings hold the path of its worktree, so their digest changes with the root. */
function moveRoot(text, replies, from, to) {
  const sessions = replies.flatMap(([, , reply]) => reply.sessions ?? []);
  const changes = sessions
    .flatMap(({ data }) => data.findings ?? [])
    .map((findings) => [digest(findings), digest({ ...findings, root: findings.root.replace(from, to) })]);
  return [[from, to], ...changes].reduce((moved, [before, after]) => moved.replaceAll(before, after), text);
}

function withPlaceholders(text, replies, root) {
  return moveRoot(text, replies, root, "{{root}}")
    .replaceAll(`"host":"${hostname()}"`, '"host":"{{host}}"')
    .replaceAll(`'${hostname()}'`, "'{{host}}'")
    .replace(/("pid": ?|run\/processes\/[^"]+","text":")\d+/g, `$1${NO_PID}`);
}

export function pack(root, replies, archive) {
  const all = readdirSync(root, { recursive: true })
    .filter((path) => !LEFT_OUT.test(path))
    .sort();
  const paths = all.filter((path) => statSync(join(root, path)).isFile());
  const empty = all
    .filter((path) => !paths.includes(path) && !all.some((other) => dirname(other) === path))
    .map((path) => ({ folder: path }));
  const files = paths.filter((path) => !INDEX.test(path)).map((file) => ({ file, text: readText(join(root, file)) }));
  const repositories = paths.flatMap((path) => /^([^/]+)\/\.git\/HEAD$/.exec(path)?.[1] ?? []);
  const objects = repositories.flatMap((repository) => readObjects(root, repository));
  const indexes = paths
    .filter((path) => INDEX.test(path))
    .map((index) => ({ index, text: gitOnIndex(root, index, ["ls-files", "--stage"]) }));
  const save = (name, text) => writeFileSync(join(archive, name), withPlaceholders(text, replies, root));
  save("files.jsonl", toLines([...empty, ...files, ...objects, ...indexes]));
  save("board.sql", dumpBoard(join(root, "home/board.db")));
  save("replies.jsonl", toLines(replies));
}

/** Returns the replies. */
export function unpack(archive, root) {
  const read = (name) => readFileSync(join(archive, name), "utf8");
  const replies = fromLines(read("replies.jsonl"));
  const filled = (name) => moveRoot(read(name), replies, "{{root}}", root).replaceAll("{{host}}", hostname());
  for (const { folder, file, repository, type, index, text } of fromLines(filled("files.jsonl"))) {
    if (folder) mkdirSync(join(root, folder), { recursive: true });
    else if (file) write(join(root, file), text);
    else if (repository) writeObject(join(root, repository), type, text);
    else gitOnIndex(root, index, ["update-index", "--index-info"], text);
  }
  // Built in memory: this driver may close a file late, which would free the locks that Crew has on it by then.
  const board = new DatabaseSync(":memory:");
  board.exec(`${filled("board.sql")} VACUUM INTO ${quote(join(root, "home/board.db"))}`);
  board.close();
  return fromLines(filled("replies.jsonl"));
}

function readText(path) {
  const text = readFileSync(path, "utf8");
  if (/[\0\uFFFD]/.test(text)) throw new Error(`${path} is not text.`);
  return text;
}

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

/** Every object, since the board names trees and commits that no branch leads to. */
function readObjects(root, repository) {
  const cwd = join(root, repository);
  const listed = git(cwd, ["cat-file", "--batch-all-objects", "--batch-check"]).match(/.+/g);
  return listed.map((line) => {
    const [id, type] = line.split(" ");
    return { repository, type, text: git(cwd, ["cat-file", "-p", id]) };
  });
}

/** As a loose object, which saves a git process for each. */
function writeObject(repository, type, text) {
  const entries = () => [...text.matchAll(/^0?(\d+) \w+ (\w+)\t(.*)$/gm)];
  const bytes = ([, mode, id, name]) => [Buffer.from(`${mode} ${name}\0`), Buffer.from(id, "hex")];
  const body = type === "tree" ? Buffer.concat(entries().flatMap(bytes)) : Buffer.from(text);
  const object = Buffer.concat([Buffer.from(`${type} ${body.length}\0`), body]);
  const id = createHash("sha1").update(object).digest("hex");
  write(join(repository, ".git/objects", id.slice(0, 2), id.slice(2)), deflateSync(object));
}

/** Rows go in before the triggers are made, so that none is counted twice. */
function dumpBoard(file) {
  const board = new DatabaseSync(file);
  const all = (sql) => board.prepare(sql).all();
  const schema = all("SELECT type, name, sql FROM sqlite_schema WHERE sql IS NOT NULL");
  const inserts = (name) =>
    all(`SELECT * FROM ${name}`).map(
      (row) => `INSERT INTO ${name} VALUES (${Object.values(row).map(quote).join(", ")})`,
    );
  const tables = schema.filter(({ type, name }) => type === "table" && !name.startsWith("sqlite_"));
  const statements = [
    ...["user_version", "application_id"].map((name) => `PRAGMA ${name} = ${all(`PRAGMA ${name}`)[0][name]}`),
    "BEGIN",
    ...tables.flatMap(({ name, sql }) => [sql, ...inserts(name)]),
    "DELETE FROM sqlite_sequence",
    ...inserts("sqlite_sequence"),
    ...schema.filter(({ type }) => type !== "table").map(({ sql }) => sql),
    "COMMIT",
  ];
  board.close();
  return statements.map((statement) => `${statement};\n`).join("");
}
