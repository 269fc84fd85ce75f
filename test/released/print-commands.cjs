// Preloaded into `crew`, to write its tree of commands to descriptor 3 as it exits. The help would leave out the
// hidden ones, and take a process for each. The root is the first emitter to listen for the version option.
const { EventEmitter } = require("node:events");
const { writeFileSync } = require("node:fs");

const { on } = EventEmitter.prototype;
EventEmitter.prototype.on = function (event, listener) {
  if (event === "option:version") {
    EventEmitter.prototype.on = on;
    process.on("exit", () => writeFileSync(3, JSON.stringify(describe(this))));
  }
  return on.call(this, event, listener);
};

function describe(command) {
  const has = {};
  const value = ({ argChoices }) => (argChoices ? { or: argChoices.map((one) => JSON.stringify(one)) } : "string");
  command.registeredArguments.forEach((argument, index) => {
    const forms = [value(argument), ...(argument.variadic ? ["several"] : [])];
    has[`argument ${index + 1}${argument.required ? "" : "?"}`] = { or: forms };
  });
  for (const option of command.options) {
    const forms = [
      ...(option.required ? [] : ["alone"]),
      ...(option.required || option.optional ? [value(option)] : []),
      ...(option.variadic ? ["several"] : []),
    ];
    for (const flag of [option.long, option.short])
      if (flag) has[`${flag}${option.mandatory ? "" : "?"}`] = { or: forms };
  }
  for (const child of command.commands)
    for (const name of [child.name(), ...child.aliases()]) has[`${name}?`] = describe(child);
  return { has };
}
