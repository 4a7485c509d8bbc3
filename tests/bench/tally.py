"""The benchmarks' handler for `exec`. It notes each id in a file, as the `tally` handler does."""

import json
import sys
import time

with open(sys.argv[1], "a", encoding="ascii") as tally:
    for line in sys.stdin.buffer:
        message_id = json.loads(line)["message_id"]
        tally.write(f"{message_id} {message_id} {time.monotonic_ns()}\n")
        print('{"outcome":"ok"}', flush=True)
