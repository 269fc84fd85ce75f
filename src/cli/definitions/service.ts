import type { Command } from "commander";
import { examples, GROUPS, lazily, wholeNumber } from "./define.js";
import { queueOption, slotsOption } from "./operating.js";

const JSON_FLAG = ["--json", "print JSON"] as const;

export function register(program: Command): void {
  const command = (name: string, description: string) =>
    program.command(name).helpGroup(GROUPS.operate).description(description);
  command("doctor", "check what would fail unattended, and say how to mend it")
    .option("--here", "check only this shell's environment, and not the service's")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("crew doctor"))
    .action(lazily(() => import("../commands/doctor.js"), "doctor"));
  registerService(command("service", "run Crew under systemd or launchd"));
  registerRelease(command("release", "deploy a version of Crew to this home, or roll it back"));

  const storage = () => import("../commands/storage.js");
  command("backup", "copy the board, also while it is in use")
    .argument("[path]", "a new file, or a folder (default: backups/ in the home)")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("crew backup", "crew backup /mnt/backups/"))
    .action(lazily(storage, "backup"));
  command("restore", "replace the board with a backup, keeping a copy of it")
    .argument("<file>", "a backup")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("crew pause --wait && crew restore board-monday.db"))
    .action(lazily(storage, "restore"));
}

function registerService(service: Command): void {
  const load = () => import("../commands/service.js");
  service.addHelpText(
    "after",
    examples(
      "crew service install",
      "crew service install --print",
      "crew service install --worker --slots 4",
      "crew service logs -f",
    ),
  );
  service
    .command("install")
    .description("write the unit, with this shell's PATH and variables, and start it")
    .option("--print", "show the unit, and install nothing")
    .option("--timer", "run `dispatch --tick` on a timer, in place of the daemon")
    .option("--every <seconds>", "the timer's interval (default: 180)", wholeNumber(10, 86_400))
    .option("--worker", "run `crew worker`, in place of the daemon")
    .addOption(slotsOption().implies({ worker: true }))
    .addOption(queueOption().implies({ worker: true }))
    .option("--system", "a system unit that runs as you, in place of a user unit")
    .option("--systemd", "a systemd unit (the default on Linux)")
    .option("--launchd", "a launchd agent (the default on macOS)")
    .option("--dir <folder>", "where the unit goes, if not in the usual place")
    .action(lazily(load, "install"));
  service.command("uninstall").description("stop it and remove the unit").action(lazily(load, "uninstall"));
  service.command("start").description("start it").action(lazily(load, "start"));
  service.command("stop").description("stop it; workers go on").action(lazily(load, "stop"));
  service.command("restart").description("restart it; workers go on").action(lazily(load, "restart"));
  service
    .command("status")
    .description("say whether it runs; exits 1 if not")
    .option(...JSON_FLAG)
    .action(lazily(load, "status"));
  service
    .command("logs")
    .description("show what it has printed")
    .option("-f, --follow", "keep showing new lines")
    .option("-n, --lines <count>", "how many lines", wholeNumber(0, 1_000_000), 100)
    .action(lazily(load, "logs"));
}

function registerRelease(release: Command): void {
  const load = () => import("../commands/release.js");
  const command = (name: string, description: string) =>
    release
      .command(name)
      .description(description)
      .option(...JSON_FLAG);
  release.addHelpText("after", examples("crew release deploy ~/code/crew", "crew release rollback"));
  command("deploy", "stage a release, try it, and make it the active one")
    .argument("<source>", "a checkout, an installed package, or a tarball")
    .action(lazily(load, "deploy"));
  command("rollback", "go back to the release that was active before")
    .argument("[release]", "another release, by any unique prefix")
    .action(lazily(load, "rollback"));
  command("list", "list the releases, newest first").action(lazily(load, "list"));
  command("current", "name the active release; exits 1 if there is none").action(lazily(load, "current"));
  // A deploy asks this of the release that it has staged.
  release.command("registry", { hidden: true }).action(lazily(load, "registry"));
}
