// worker.py, in Node.
import { Buffer } from "node:buffer";
import { openSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { URL } from "node:url";

const require = createRequire(new URL("../../../clients/node/", import.meta.url));
const { App, RetryLater, TerminalError } = require("weir");

const [STARTED, SUCCEEDED, FAILED] = [5, 6, 7];
const PROCESS = Number(process.env.CHAOS_PROCESS);
const RUN_MS = 300;

const app = new App();
const journal = openSync("journal", "w");

// As Note in note.hpp, on a little-endian machine.
function writeNote(kind, { headers, attempt, id, payload, raw }, startedAt, at) {
  const note = Buffer.alloc(56);
  const damaged = raw.text.length !== Number(headers.bytes);
  note.set([kind, 0, Number(headers.group), 0, kind === SUCCEEDED, damaged]);
  [PROCESS, 1, attempt].forEach((number, index) => note.writeInt32LE(number, 8 + 4 * index));
  [payload[0], id, startedAt, at].forEach((number, index) =>
    note.writeBigInt64LE(BigInt(number), 24 + 8 * index),
  );
  writeSync(journal, note);
}

function failureOf(fate, attempt) {
  if (fate === "delayed" && attempt === 1) {
    return new RetryLater("50ms");
  }
  if (fate === "hopeless" || (fate === "flaky" && attempt <= 2)) {
    return new Error("scripted");
  }
  return fate === "terminal" ? new TerminalError("scripted") : undefined;
}

// The clock has whole milliseconds. Rounding inwards keeps the noted run within the real one.
async function run(message) {
  const { attempt, headers, signal } = message;
  const startedAt = (Date.now() + 1) * 1000;
  writeNote(STARTED, message, startedAt, startedAt);
  await sleep(headers.fate === "overdue" && attempt === 1 ? 60_000 : RUN_MS, undefined, { signal });
  const endedAt = Date.now() * 1000;
  const failure = failureOf(headers.fate, attempt);
  if (failure) {
    writeNote(FAILED, message, startedAt, endedAt);
    throw failure;
  }
  await message.step(`held-${PROCESS}-${startedAt}`, () => null);
  writeNote(SUCCEEDED, message, startedAt, endedAt);
}

for (const name of ["pulled", "pooled"]) {
  app.consumer(name, { group: name, concurrency: 3 }, run);
}
await app.work({ lease: process.env.CHAOS_LEASE });
