import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { findExecutable } from "../../src/system/files.js";
import { describeWith } from "../support/needs.js";
import { git, makeRepo, scratch } from "../support/scratch.js";
import { open, read } from "./fixture.js";

describeWith(findExecutable("ssh-keygen"), "Install OpenSSH.", "signing with a key", () => {
  it("signs the commit that lands", async () => {
    const repo = makeRepo();
    const key = join(scratch(), "key");
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]);
    writeFileSync(`${key}.allowed`, `tests@example.invalid ${read(`${key}.pub`)}`);
    const settings = {
      "commit.gpgsign": "true",
      "gpg.format": "ssh",
      "user.signingkey": key,
      "gpg.ssh.allowedSignersFile": `${key}.allowed`,
    };
    for (const setting of Object.entries(settings)) git(repo, "config", ...setting);
    const { build, land } = open(repo);
    await land(await build({ "a.txt": "a" }));
    expect(git(repo, "log", "-1", "--format=%G? %s")).toBe("G Land the work");
  });
});
