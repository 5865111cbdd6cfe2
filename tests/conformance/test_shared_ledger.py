"""A write with one name, scope and key is the same write in Python and in TypeScript."""

import json
import subprocess

import pytest
import undaunted
from fronts.base import ROOT

CHARGE = """
const { resilient } = require("undaunted");
const [store, order] = process.argv.slice(1);
const charge = resilient(() => ({ by: "node" }), { name: "charge", key: "order-{order}", scope: "shop", store });
charge({ order: Number(order), cents: 5 }).catch((error) => error.name).then((it) => console.log(JSON.stringify(it)));
"""


def test_each_language_honours_the_other_s_writes(tmp_path):
    store = str(tmp_path / "ledger.db")

    def in_node(order):
        return json.loads(subprocess.check_output(["node", "-e", CHARGE, store, str(order)], cwd=ROOT / "node"))

    @undaunted.resilient(name="charge", key="order-{order}", scope="shop", store=store)
    def in_python(order, cents):
        raise ConnectionResetError

    assert in_node(1) == in_python(1, 5) == {"by": "node"}
    with pytest.raises(undaunted.OutcomeUnknown):
        in_python(2, 5)
    assert in_node(2) == "OutcomeUnknown"
