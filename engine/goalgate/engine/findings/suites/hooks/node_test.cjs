// Report from the process in which `node --test` runs one file.
// A reporter in NODE_OPTIONS would clash with the user's own. Nor would it hear of a file that exits
// early after a failure, which the parent process takes for that failure.
"use strict";

const { Readable } = require("stream");
const { inspect } = require("util");
const report = require("./report.cjs");

const TEST_FAILURES = ["testCodeFailure", "subtestsFailed"];

exports.attach = () => {
  const file = process.argv[1];
  const add = file && report.begin({ runner: "node", part_of: process.ppid });
  if (!add) return;
  let isListening = false;
  // The stream of test events is private, and is found by its first event.
  Readable.prototype.emit = function (type) {
    if (typeof type === "string" && /^test:(enqueue|start)$/.test(type)) {
      delete Readable.prototype.emit;
      isListening = true;
      listen(this, file, add);
    }
    return Object.getPrototypeOf(Readable.prototype).emit.apply(this, arguments);
  };
  process.on("exit", (code) => {
    if (!isListening) add(code ? { problem: `node could not run ${file}` } : { ended: true });
  });
};

function listen(events, file, add) {
  const titles = [];
  let failures = 0;
  const addResult = (test, outcome) => {
    const name = [file, ...titles.slice(0, test.nesting), test.name].join(" > ");
    const { type, error } = test.details || {};
    const kind = error && error.failureType;
    if (test.skip || test.todo) {
      if (type !== "suite") add({ test: name, outcome: error ? "expected to fail" : "skipped" });
      return;
    }
    if (error && !(type === "suite" ? kind === "subtestsFailed" : TEST_FAILURES.includes(kind))) {
      add({ problem: `${name} was cancelled, or failed outside its own code` });
    }
    failures += outcome === "failed";
    // A parent that failed only for its subtests is left out, or its excuse would cover a failure of its own.
    if (type === "suite" || kind === "subtestsFailed") return;
    add({ test: name, outcome, detail: error ? inspect(error.cause || error) : "" });
  };
  events.on("test:start", (test) => titles.splice(test.nesting, Infinity, test.name));
  events.on("test:pass", (test) => addResult(test, "passed"));
  events.on("test:fail", (test) => addResult(test, "failed"));
  events.on("test:diagnostic", ({ nesting, message }) => {
    if (!nesting && /^(Error|Warning): /.test(message)) add({ problem: `${file} threw an error outside any test` });
  });
  events.on("test:plan", ({ nesting }) => {
    if (!nesting) add({ ended: true });
  });
  process.on("exit", (code) => {
    if (code > 1 || (code && !failures)) add({ problem: `${file} exited with code ${code}` });
  });
}
