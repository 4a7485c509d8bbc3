"""A handler for `exec`: emits a receipt for each payment.

[[consumer]]
stream = "payments"
group = "receipts"
handler = "exec"
settings = { command = ["python3", "receipts.py"] }
"""

import json
import sys
from typing import Any


def send(**line: Any) -> None:
    print(json.dumps(line), flush=True)


def handle(message: dict[str, Any]) -> None:
    payment = message["payload"]
    if not isinstance(payment, dict) or "invoice" not in payment:
        send(outcome="terminal", error="the payment has no invoice")
        return
    receipt = {"receipt_for": payment["invoice"]}
    send(type="emit", stream="receipts", payload=receipt, key=message["key"])
    send(outcome="ok")


for text in sys.stdin.buffer:
    handle(json.loads(text))
