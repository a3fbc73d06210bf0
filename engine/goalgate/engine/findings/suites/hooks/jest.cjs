// Take jest's results from `runCLI`. A `--reporters` option would replace the project's own reporters.
"use strict";

const Module = require("module");
const path = require("path");
const report = require("./report.cjs");

const OUTCOMES = { passed: "passed", failed: "failed" };

exports.attach = () => {
  const load = Module._load;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (request !== "@jest/core" || typeof loaded.runCLI !== "function") return loaded;
    const runCLI = (...options) => runAndReport(loaded.runCLI, options);
    const members = { ...Object.getOwnPropertyDescriptors(loaded), runCLI: { value: runCLI, enumerable: true } };
    return Object.defineProperties({}, members);
  };
};

async function runAndReport(runCLI, options) {
  const add = report.begin({ runner: "jest" });
  if (!add) return runCLI(...options);
  report.noteCrashes(add);
  const ran = await runCLI(...options);
  try {
    addResults(add, ran.results, ran.globalConfig);
    add({ ended: true });
  } catch (error) {
    add({ problem: "jest's results could not be read" });
  }
  return ran;
}

function addResults(add, results, config) {
  let failures = 0;
  for (const file of results.testResults) {
    if (file.testExecError) add({ problem: `jest could not run ${file.testFilePath}` });
    const project = file.displayName ? [`[${file.displayName.name || file.displayName}]`] : [];
    for (const test of file.testResults) {
      failures += test.status === "failed";
      const outcome = OUTCOMES[test.status] || "skipped";
      add({
        test: [file.testFilePath, ...project, ...test.ancestorTitles, test.title].join(" > "),
        outcome: outcome === "passed" && test.failing ? "expected to fail" : outcome,
        detail: (test.failureMessages || []).join("\n"),
      });
    }
  }
  if (results.wasInterrupted || results.testResults.length < results.numTotalTestSuites) {
    add({ problem: "jest stopped early" });
  } else if (results.runExecError || results.numRuntimeErrorTestSuites || results.numFailedTests !== failures) {
    add({ problem: "jest met an error outside any test" });
  } else if (results.snapshot.failure && (results.snapshot.unchecked || results.snapshot.filesRemoved)) {
    add({ problem: "jest found obsolete snapshots" });
  } else if ((config.reporters || []).some(([file]) => canFailTheRun(file))) {
    add({ problem: "a reporter of the project's may have failed the run (give jest --reporters=default)" });
  } else if (config.onlyFailures) {
    add({ problem: "jest ran only the tests that failed before (leave out --onlyFailures)" });
  }
}

// jest asks each reporter for its last error, and does not pass the answer on.
function canFailTheRun(file) {
  if (!path.isAbsolute(file)) return false;
  const { exports } = require.cache[file] || {};
  const reporter = exports && (exports.default || exports);
  return !reporter || /getLastError/.test(reporter) || "getLastError" in (reporter.prototype || {});
}
