// Installs Crew in each way that the README gives, with no compiler on the PATH, and has each copy land a task.
// npm and the configured registry are real. All that is written is in a temp folder.
//   node scripts/check-package.mjs                  with the Node and npm that are on the PATH
//   node scripts/check-package.mjs 20.20:10 26:12   with each NODE:NPM, which it installs; that needs micromamba
import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";

const root = fileURLToPath(new URL("..", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "crew-package-"));
const SHIPPED = /^(package\.json|README\.md|LICEN[CS]E.*|(dist|identities|personas|schemas|seed)\/.*)$/;
const NEVER_SHIPPED = /\.map$|\.test\.|(?<!\.d)\.tsx?$|node_modules/;
const AGENT = 'cat >/dev/null; [ "$CREW_ACCESS" = write ] && echo Hello > hello.txt; echo "VERDICT: PASS"';
/** All that is on the PATH besides Node and npm. */
const PROGRAMS = ["sh", "git", "tar", "gzip", "cat", "ps", "sed", "basename", "uname"];
const DEADLINE_MS = 1_200_000;

/** npm reads the user's settings, for the registry, and writes nothing beside them. */
const forNpm = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^CREW_/.test(name))),
  npm_config_userconfig: execFileSync("npm", ["config", "get", "userconfig", "--logs-max=0"]).toString().trim(),
  npm_config_cache: folder("cache"),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_update_notifier: "false",
};

function folder(...parts) {
  mkdirSync(join(scratch, ...parts), { recursive: true });
  return join(scratch, ...parts);
}

function execute(cwd, command, args, env) {
  return promisify(execFile)(command, args, { cwd, env, timeout: DEADLINE_MS });
}

async function run(cwd, command, args, env) {
  return (await execute(cwd, command, args, env)).stdout.trim();
}

function which(program) {
  return run(root, "sh", ["-c", `command -v ${program}`], process.env);
}

async function commitAll(repo) {
  const env = { PATH: process.env.PATH, HOME: folder("user"), GIT_CONFIG_NOSYSTEM: "1" };
  const author = ["-c", "user.name=Crew", "-c", "user.email=crew@example.invalid"];
  await run(repo, "git", ["init", "-qb", "main"], env);
  await run(repo, "git", ["add", "-A"], env);
  await run(repo, "git", [...author, "commit", "-qm", "Start"], env);
}

/** A repository of the files as they are now, committed or not. */
async function copySources() {
  const source = folder("source");
  for (const name of (await run(root, "git", ["ls-files", "-coz", "--exclude-standard"], process.env)).split("\0")) {
    if (name !== "" && existsSync(join(root, name))) cpSync(join(root, name), join(source, name));
  }
  await commitAll(source);
  return source;
}

/** The paths of Node and npm for a pair such as `26:12`. */
async function installPair(pair) {
  const [node, npm] = pair.split(":");
  const [nodeFolder, npmFolder] = [join(scratch, `node-${node}`), folder(`npm-${npm}`)];
  await run(
    root,
    "micromamba",
    ["create", "-yq", "-p", nodeFolder, "-c", "conda-forge", `nodejs=${node}`],
    process.env,
  );
  await run(npmFolder, "npm", ["install", "--ignore-scripts", "--prefix", npmFolder, `npm@${npm}`], forNpm);
  return { node: join(nodeFolder, "bin/node"), npm: join(npmFolder, "node_modules/.bin/npm") };
}

/** Folders and environments for one Node and npm. Crew and git get a home of their own, and no key. */
async function makeMachine({ node, npm }) {
  const base = mkdtempSync(join(scratch, "machine-")).slice(scratch.length);
  const PATH = folder(base, "bin");
  symlinkSync(node, join(PATH, "node"));
  symlinkSync(npm, join(PATH, "npm"));
  for (const program of PROGRAMS) symlinkSync(await which(program), join(PATH, program));
  const bare = { PATH, HOME: folder(base, "user"), TMPDIR: folder(base, "tmp"), GIT_CONFIG_NOSYSTEM: "1" };
  const withNpm = { ...forNpm, ...bare };
  const name = `Node ${await run(root, "node", ["-v"], bare)}, npm ${await run(root, "npm", ["-v"], withNpm)}`;
  return {
    bare,
    withNpm,
    folder: (...parts) => folder(base, ...parts),
    npm: (cwd, ...args) => run(cwd, "npm", args, withNpm),
    say: (message) => console.log(`${name}: ${message}`),
  };
}

/** A home whose agent is a script, and a repository for it to work on. */
async function makeShop(machine, name) {
  const [repo, home] = [machine.folder(name, "shop"), machine.folder(name, "home")];
  writeFileSync(join(repo, "README.md"), "# Shop\n");
  await commitAll(repo);
  const providers = [{ id: "script", kind: "command", command: "/bin/sh", args: ["-c", AGENT] }];
  writeFileSync(join(home, "crew.json"), JSON.stringify({ providers, minFreeDiskMb: 0, port: 0 }));
  async function call(command, ...args) {
    const { stdout, stderr } = await execute(repo, command, args, { ...machine.bare, CREW_HOME: home });
    assert.doesNotMatch(stderr, /\(node:\d+\)/, "Node printed a warning.");
    return stdout.trim();
  }
  return {
    home,
    call,
    async addTask(crew) {
      await call(crew, "project", "add", ".");
      await call(crew, "add", "Say hello");
    },
    state: async (crew) => JSON.parse(await call(crew, "listtasks")).tasks[0].state,
    async assertLanded(crew) {
      assert.equal(await this.state(crew), "done");
      assert.equal(await call("git", "show", "main:hello.txt"), "Hello");
      machine.say(`${name} landed a task.`);
    },
  };
}

async function landTask(machine, name, bin) {
  const shop = await makeShop(machine, name);
  await shop.addTask(join(bin, "crew"));
  await shop.call(join(bin, "dispatch"), "--tick", "--wait");
  await shop.assertLanded(join(bin, "crew"));
}

async function startInClone(machine, clone) {
  const shop = await makeShop(machine, "npm start in a fresh clone");
  const crew = join(clone, "dist/crew.js");
  const env = { ...machine.withNpm, CREW_HOME: shop.home };
  const daemon = spawn("npm", ["start"], { cwd: clone, env, timeout: DEADLINE_MS });
  const exited = once(daemon, "exit");
  let output = "";
  for (const stream of [daemon.stdout, daemon.stderr]) stream.on("data", (text) => (output += text));
  async function until(condition) {
    while (!(await condition())) {
      assert.equal(daemon.exitCode ?? daemon.signalCode, null, `npm start ended:\n${output}`);
      await sleep(500);
    }
  }
  try {
    await until(() => existsSync(join(shop.home, "daemon.json")));
    await shop.addTask(crew);
    await until(async () => ["done", "parked"].includes(await shop.state(crew)));
    await shop.assertLanded(crew);
  } finally {
    daemon.kill();
    await exited;
  }
}

async function pack(machine, clone) {
  const tarball = join(clone, (await machine.npm(clone, "pack")).split("\n").at(-1));
  const files = (await run(clone, "tar", ["-tzf", tarball], machine.bare)).replace(/^package\//gm, "").split("\n");
  const strays = files.filter((path) => !SHIPPED.test(path) || NEVER_SHIPPED.test(path));
  assert.deepEqual(strays, [], "The tarball holds files that Crew does not need.");
  return tarball;
}

/** With `skipLibCheck` off, a declaration that imports a package which was not installed is an error. */
async function useAsLibrary(machine, project, clone) {
  const program = `import { createEngine } from "crew-dispatch";
const engine = await createEngine({ home: "home" });
console.log((await engine.api.call("listtasks", {})).tasks.map((task) => task.title).length);
await engine.close();`;
  writeFileSync(join(project, "use.mts"), program);
  const types = ["--types", "node", "--typeRoots", join(clone, "node_modules/@types")];
  const tsc = join(clone, "node_modules/.bin/tsc");
  await run(project, tsc, ["--strict", "--module", "nodenext", ...types, "use.mts"], machine.bare);
  assert.equal(await run(project, "node", ["use.mjs"], machine.bare), "0");
  machine.say("its types resolve, and its library runs.");
}

async function check(source, programs) {
  const machine = await makeMachine(programs);
  const clone = machine.folder("clone");
  await run(source, "git", ["clone", "-q", source, clone], machine.bare);
  await startInClone(machine, clone);

  const prefix = machine.folder("global");
  await machine.npm(prefix, "install", "-g", "--ignore-scripts", "--prefix", prefix, await pack(machine, clone));
  await landTask(machine, "the tarball", join(prefix, "bin"));

  const project = machine.folder("project");
  writeFileSync(join(project, "package.json"), "{}");
  await machine.npm(project, "install", "--allow-git=all", `git+${pathToFileURL(source)}`);
  await landTask(machine, "a git URL", join(project, "node_modules/.bin"));
  await useAsLibrary(machine, project, clone);

  const deploy = ["--home", machine.folder("released"), "release", "deploy", source];
  await run(scratch, join(prefix, "bin/crew"), deploy, machine.withNpm);
  machine.say("it deployed a fresh clone as a release.");
}

try {
  const source = await copySources();
  const pairs = [];
  for (const pair of process.argv.slice(2)) pairs.push(await installPair(pair));
  if (pairs.length === 0) pairs.push({ node: process.execPath, npm: await which("npm") });
  for (const { status, reason } of await Promise.allSettled(pairs.map((programs) => check(source, programs)))) {
    if (status === "fulfilled") continue;
    console.error(reason.stdout ?? "", reason.message);
    process.exitCode = 1;
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
