"""A worker that does what each message's headers say, and notes its runs as handler.cpp does.

worker.mjs is the same in Node. A worker can't know that it still holds a lease, but a step that is
stored proves that it did until then. So a run is timely only if it ends with one.
"""

import asyncio
import os
import struct
import time

import weir

STARTED, SUCCEEDED, FAILED = 5, 6, 7
NOTE = struct.Struct("=BxBx??xxiiixxxxqqqq")  # Note, in note.hpp
PROCESS = int(os.environ["CHAOS_PROCESS"])
# A slot is also held from the claim to the start, and from the end to the settle. A run must
# outlast those, on a busy server, for the journal to show every slot in use at once.
RUN_SECONDS = 0.3

app = weir.App()
journal = os.open("journal", os.O_WRONLY)


def now():
    return time.time_ns() // 1000


async def run(message):
    serial, text = message.payload
    headers, attempt, started_at = message.headers, message.attempt, now()
    damaged = len(f'[{serial},"{text}"]') != int(headers["bytes"])

    def note(kind, at):
        os.write(journal, NOTE.pack(kind, int(headers["group"]), kind == SUCCEEDED, damaged,
                                    PROCESS, 1, attempt, serial, message.id, started_at, at))

    note(STARTED, started_at)
    fate = headers["fate"]
    await asyncio.sleep(60 if fate == "overdue" and attempt == 1 else RUN_SECONDS)
    ended_at = now()
    if fate == "delayed" and attempt == 1:
        failure = weir.Later("50ms")
    elif fate == "hopeless" or (fate == "flaky" and attempt <= 2):
        failure = RuntimeError("scripted")
    elif fate == "terminal":
        failure = weir.Terminal("scripted")
    else:
        await message.step(f"held-{PROCESS}-{started_at}", lambda: None)
        note(SUCCEEDED, ended_at)
        return
    note(FAILED, ended_at)
    raise failure


for name in "pulled", "pooled":
    app.consumer(name, group=name, concurrency=3)(run)
asyncio.run(app.work(lease=os.environ["CHAOS_LEASE"]))
