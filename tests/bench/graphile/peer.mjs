// graphile-worker, with the settings that its documentation gives for speed.
//
// Usage: node peer.mjs migrate|work URL TALLY
// `work` starts at the first line of stdin, which is how many jobs to announce the end of. It stops
// at the end of stdin, and notes each job in the file TALLY as Weir's `tally` handler does.
import { EventEmitter, once } from "node:events";
import { writeFileSync } from "node:fs";
import process from "node:process";

import { Logger, run, runMigrations } from "graphile-worker";

const [command, connectionString, tally = ""] = process.argv.slice(2);

const options = {
  logger: new Logger(() => (level, message) => {
    if (level === "error") {
      say(message);
    }
  }),
  preset: {
    worker: {
      connectionString,
      concurrentJobs: 24,
      maxPoolSize: 25,
      localQueue: { size: 500 },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    },
  },
};

/** @param {string} line */
function say(line) {
  process.stderr.write(`${line}\n`);
}

async function work() {
  say("loaded");
  const expected = Number(String(await once(process.stdin, "data")));
  const ended = once(process.stdin, "end");

  /** @type {string[]} */
  const lines = [];
  const events = new EventEmitter().once("pool:listen:success", () => say("listening"));
  const runner = await run({
    ...options,
    events,
    taskList: {
      tally(_payload, { job }) {
        if (lines.push(`${job.id} ${job.id} ${process.hrtime.bigint()}\n`) === expected) {
          say("all handled");
        }
      },
    },
  });
  await ended;
  await runner.stop();
  writeFileSync(tally, lines.join(""));
}

await (command === "migrate" ? runMigrations(options) : work());
