import { expect, it } from "vitest";
import { inert } from "../../src/forge/forge.js";
import { visibleText } from "../../src/forge/github/comments.js";
import { repositoryAt } from "../../src/forge/open.js";

it("finds the repository in each form of remote, and on no other host", () => {
  const on = (url) => repositoryAt("forge.test", url);
  for (const start of [
    "https://forge.test/",
    "https://u:p@Forge.test:8443/",
    "git@forge.test:",
    "ssh://git@ssh.forge.test:443/",
  ]) {
    for (const end of ["", ".git", ".git/"]) expect(on(`${start}acme/shop.js${end}`)).toBe("acme/shop.js");
  }
  const others = [
    "https://forge.test.example/a/b",
    "https://forge.test@other.test/a/b",
    "/srv/forge.test/a/b",
    "git@work:a/b",
  ];
  expect(others.filter(on)).toEqual([]);
});

it("drops what the reader of an issue is not shown, but not from its code", () => {
  expect(visibleText("a<!-- b\r\n```\nc\n```\n-->d\u{E0041} <!-- never closed")).toBe("ad");
  const code = "```html\n<!-- kept -->\n```\n`<!-- too -->`";
  expect(visibleText(code)).toBe(code);
});

it("quotes text so that it mentions nobody, loads nothing and closes no issue", () => {
  const text = "@maya <img src=x> ![](x)\nCloses #1, fixed: acme/shop#2 and resolves https://forge.test/a/b/issues/3";
  const quoted = inert(text, 1000);
  expect(quoted).not.toMatch(/@maya|<img|!\[|Closes|fixed|resolves/);
  expect(quoted.replaceAll("\u200B", "")).toBe(`> ${text.replace("\n", "\n> ")}`);
  expect(inert("Fix the cart if a < b", 1000)).toBe("> Fix the cart if a < b");
});
