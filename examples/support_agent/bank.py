"""The bank's API, and where the record of our writes to it is kept."""

import os
from pathlib import Path
from typing import Any

import httpx
import undaunted

DATA = Path(os.environ.get("DATA", "data"))
LEDGER = DATA / "ledger.db"

_client = httpx.Client(base_url=os.environ.get("BANK_URL", "http://127.0.0.1:8001"), timeout=30)


def get(path: str) -> Any:
    return _client.get(path).raise_for_status().json()


def post(path: str, **fields: object) -> Any:
    return _client.post(path, json=fields).raise_for_status().json()


def find_refund(order: int, **_: object) -> undaunted.Happened | bool:
    """Whether the order has been refunded. If the bank cannot say, this raises, and the refund stays in doubt."""
    refunds = get(f"/orders/{order}")["refunds"]
    return undaunted.Happened(refunds[0]) if refunds else False
