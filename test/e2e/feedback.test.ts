import { describe, expect, it } from "vitest";
import { makeCrew } from "../support/crew.js";

const lines = (count) => `seq -f "package-%g resolved at some long address with a long hash" ${count}`;
const docs = { workflow: "docs" };

async function retry(crew, ...args) {
  const { stdout, stderr } = await crew.run("retry", ...args);
  return stdout + stderr;
}

describe("the reviewer", () => {
  it("sees small files first and lock files last, is told of each cut, and of the checks by name", async () => {
    const crew = await makeCrew({
      files: { "m.sh": "run-the-tests\n" },
      project: { checks: ["test -f m.sh"] },
      agent: { Write: `${lines(4000)} > a.lock; ${lines(4000)} > "b c.txt"; echo true > m.sh; pass` },
    });
    const id = await crew.add("Update", docs);
    await crew.tick();
    const prompt = crew.prompt(id, "Review");
    expect(prompt.match(/(?<=^diff --git a\/)\w/gm)).toEqual(["m", "b", "a"]);
    expect(prompt).toMatch(/^-run-the-tests$.*^- b c.txt: cut after.*^- a.lock: cut after.*`test -f m.sh` passed/ms);
    expect(prompt.length).toBeLessThan(170_000);
  });
});

describe("advice", () => {
  it("sends a task that stands at its landing to the builder, who may change only the message", async () => {
    const Write = 'echo text > a.md; echo "commit_message: Message $N"; pass';
    const crew = await makeCrew({ project: { approve_landing: true }, agent: { Write } });
    const id = await crew.add("Write", docs);
    await crew.tick();

    expect(await retry(crew, id, "--at", "Integrate", "-m", "Early")).toMatch(/No agent will run from that step/);
    await crew.tick();
    expect(crew.calls(id, "Write")).toBe(1);

    expect(await retry(crew, id, "-m", "Reword it")).toMatch(/at Write, with your advice/);
    await crew.tick();
    expect(crew.prompt(id, "Write", 2)).toContain("Reword it");
    expect((await crew.trail(id)).slice(-2)).toEqual(["Write completed", "Integrate paused"]);

    await retry(crew, id, "--at", "Review", "-m", "Look at the links");
    await crew.tick();
    expect(crew.prompt(id, "Review", 2)).toContain("Look at the links");
  });

  it("that is left while the last agent runs is read before the work lands", async () => {
    const crew = await makeCrew({ agent: { Review: "hold review; pass" } });
    const id = await crew.add("Write", docs);
    const tick = crew.tick();
    await crew.held("review");
    expect(await retry(crew, id, "-m", "Add an example")).toMatch(/gets your advice, at Write/);
    crew.release("review");
    await tick;
    expect(crew.prompt(id, "Write", 2)).toContain("Add an example");
    expect(await crew.status(id)).toBe("done");
  });
});

describe("a prompt", () => {
  it("does not take routing for a rejection", async () => {
    const crew = await makeCrew({ agent: { Triage: 'echo "workflow: docs"' } });
    const id = await crew.add("Write", { workflow: null });
    await crew.tick();
    expect(crew.prompt(id, "Write")).not.toContain("sent the work back");
  });

  it("says nothing of pages or looks in a project that has none", async () => {
    const crew = await makeCrew({ agent: { Reproduce: "fail" } });
    const id = await crew.add("Mend the parser", { workflow: "bugfix" });
    await crew.tick();
    expect(crew.prompt(id, "Triage")).not.toContain("experiential");
    expect(crew.prompt(id, "Reproduce")).not.toMatch(/taste|window|reload|screenshot|not look for its source/i);
  });
});
