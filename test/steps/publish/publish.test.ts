import { expect, it } from "vitest";
import { commitIn } from "../../../src/steps/publish/artifact.js";
import { publish } from "../../../src/steps/publish/publish.js";

it.each(["pypi", "constructor"])("parks on the deploy_type %s, which only another board could hold", async (type) => {
  expect(await publish.perform({ project: { deploy_type: type } })).toEqual({
    kind: "parked",
    reason: `Crew cannot publish to "${type}". Set deploy_type to npm, artifact or none.`,
  });
});

it.each([
  [" ABC1234\r\n", "abc1234"],
  ["1234567", "1234567"],
  ['"abc1234"', "abc1234"],
  ['{"sha": "abc1234", "uptime": 3}', "abc1234"],
  ['{"ok": true, "provenance": {"source_commit": "abc1234"}}', "abc1234"],
  ['{"source_commit": null, "sha": "abc1234"}', undefined],
  ["abc123", undefined],
  ["abc1234-dirty", undefined],
  ['["abc1234"]', undefined],
  ["", undefined],
])("reads the provenance %j as %s", (reply, commit) => {
  expect(commitIn(reply)).toBe(commit);
});
