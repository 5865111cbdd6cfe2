//! The stored form of a record. A name in it that changed would lose what users have recorded.

use super::*;

#[test]
fn a_record_with_every_field_is_read_and_written_unchanged() {
    let stored = json!({
        "id": "i", "operation": "o", "key": "k", "fingerprint": "f", "summary": "s",
        "state": {"done": {"result": "r", "is_error": true}}, "started": 1, "changed": 2, "run": 3,
        "caller": {"process": "p", "seat": 4, "seen": 5}, "repeats": 6, "delivered": true, "calls": ["c"],
        "receiver": "r", "keep_for": 7, "labels": {"thread": "t"},
        "arguments": {"values": {"order": 8}, "withheld": ["token"]}, "within": "w", "relayed": true, "doubted": 9,
        "settlements": [
            {"finding": "not_happened", "by": "ann", "note": "n", "at_ms": 10},
            {"finding": "reopened", "by": "ann", "at_ms": 11},
            {"finding": "happened", "by": "ann", "at_ms": 12},
        ],
    });
    assert_eq!(json!(serde_json::from_value::<Record>(stored.clone()).unwrap()), stored);
}
