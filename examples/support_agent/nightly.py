"""Asks the bank about each refund in doubt, and lists what is left for a person."""

import bank
import undaunted

done = undaunted.reconcile({"refund": bank.find_refund}, store=bank.LEDGER, by="nightly")
print(f"{len(done.happened)} had happened, and {len(done.not_happened)} had not.")
for write in done.pending:
    print(f"For a person: {write.id} {write.operation} {write.summary}, in chat {write.labels.get('thread')}")
