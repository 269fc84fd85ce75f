import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { identify, signalProcess } from "../../src/system/process-table.js";
import { makeCrew } from "../support/crew.js";
import { commit, git, writeFiles } from "../support/scratch.js";

/**
 * Each task adds `<title>.car`. A landing's check is named for the files that it sees, such as `ab`, and waits for the
 * test to give it an exit code. Build's check, which does not see the moved target, and the target's own check pass.
 */
async function makeTrain(project) {
  const crew = await makeCrew({ project, agent: { Build: 'touch "$TITLE.car"; hold "$TITLE"; pass' } });
  const check = `[ -f moved.txt ] || exit 0
    cars=$(ls | sed -n 's/\\.car$//p' | tr -d '\\n'); [ -n "$cars" ] || exit 0
    cd '${crew.stage}'; echo $$ > "$cars.new"; mv "$cars.new" "$cars.checking"
    until [ -s "$cars.code" ]; do sleep 0.05; done; exit "$(cat "$cars.code")"`;
  await crew.api.call("updateproject", { id: "shop", checks: [check] });
  writeFiles(crew.home.root, {
    "workflows/bare.yaml": `{ schemaVersion: 1, name: bare, reworkTarget: Build,
      steps: [{ name: Build, kind: build }, { name: Integrate, kind: integrate }, { name: Map, kind: map }] }`,
  });
  const add = (title) => crew.add(title, { workflow: "bare" });
  return {
    ...crew,
    add,
    /** Builds these tasks, and then moves the target, so that each one's merge must be checked. */
    async build(...titles) {
      const ids = [];
      for (const title of titles) ids.push(await add(title));
      await crew.daemon();
      for (const title of titles) await crew.held(title);
      commit(crew.repo, { "moved.txt": "" });
      return ids;
    },
    async checking(cars) {
      const file = join(crew.stage, `${cars}.checking`);
      await expect.poll(() => existsSync(file)).toBe(true);
      return Number(readFileSync(file, "utf8"));
    },
    end: (cars, code) => writeFiles(crew.stage, { [`${cars}.code`]: `${code}` }),
    cars: () =>
      git(crew.repo, "ls-tree", "--name-only", "main")
        .match(/\w+(?=\.car)/g)
        ?.join("") ?? "",
  };
}

it("ends the checks behind a red car, and sends only that one back", async () => {
  const crew = await makeTrain({ simultaneity: 3 });
  const [a, b, c] = await crew.build("a", "b", "c");
  let pid = 0;
  for (const cars of ["a", "ab", "abc"]) {
    crew.release(cars.at(-1));
    pid = await crew.checking(cars);
  }
  crew.script({ Build: "hold rework; fail" });
  crew.end("ab", 1);
  await crew.checking("ac");
  expect(identify(pid)).toBeUndefined();
  for (const cars of ["ac", "a"]) crew.end(cars, 0);
  await crew.held("rework");
  for (const id of [a, c]) await expect.poll(() => crew.status(id)).toBe("done");

  expect([crew.cars(), (await crew.sessions(b, "Integrate"))[0].next]).toEqual(["ac", "Build"]);
  const [{ receipts, data }, ...more] = await crew.sessions(c, "Integrate");
  expect([more, data.intents]).toEqual([[], [git(crew.repo, "rev-parse", "main")]]);
  expect(receipts).toMatchObject([{ outcome: "passed", subject: git(crew.repo, "rev-parse", "main^{tree}") }]);
});

it("lends the slot of a task that only waits, and goes on when the car ahead is killed", async () => {
  const crew = await makeTrain({ simultaneity: 2 });
  const [a, b] = await crew.build("a", "b");
  const c = await crew.add("c");
  crew.release("a");
  await crew.checking("a");
  crew.release("b");
  await crew.checking("ab");
  expect(await crew.sessions(c)).toEqual([]);
  crew.end("ab", 0);
  await crew.held("c");
  expect((await crew.run("why", b)).stdout).toContain("merge train");

  signalProcess((await crew.sessions(a, "Integrate"))[0].worker, "SIGKILL");
  await crew.checking("b");
  crew.end("b", 0);
  for (const id of [a, b]) await expect.poll(() => crew.status(id)).toBe("done");
  expect(git(crew.repo, "log", "-2", "--format=%s", "main")).toBe("a\nb");
});

it("lands past a task that will need approval, which is then checked again", async () => {
  const crew = await makeTrain({ protected_paths: ["a.car"] });
  const [a, b] = await crew.build("a", "b");
  crew.release("a");
  await crew.checking("a");
  crew.release("b");
  crew.end("b", 0);
  await expect.poll(() => crew.status(b)).toBe("done");
  crew.end("a", 0);
  await expect.poll(() => crew.status(a)).toBe("needs_input");

  await crew.api.call("answertask", { id: a, request_id: (await crew.task(a)).pending.id, decision: "approve" });
  await crew.checking("ab");
  expect(crew.cars()).toBe("b");
  crew.end("ab", 0);
  await expect.poll(crew.cars).toBe("ab");
});
