//! Changes to single bytes nearly always spoil JSON, and then test only the first check. These changes keep it valid.

use fastrand::Rng;
use serde_json::{Value, json};

/// A mutator for libFuzzer. Half the time it edits one JSON object in the input, or moves a line.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let changed = match random.u8(..8) {
        0 => move_line(&data[..size], random),
        1..4 => edit_object(&data[..size], random),
        _ => None,
    };
    match changed.filter(|changed| changed.len() <= max_size) {
        Some(changed) => {
            data[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

/// Moves, copies or drops a line, with the blank line after it if it has one.
fn move_line(input: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let text = str::from_utf8(input).ok()?;
    let mut lines = Vec::from_iter(text.split_inclusive(if text.contains("\n\n") { "\n\n" } else { "\n" }));
    let index = random.choice(0..lines.len())?;
    let line = if random.bool() { lines.remove(index) } else { lines[index] };
    if random.bool() {
        lines.insert(random.usize(..=lines.len()), line);
    }
    Some(lines.concat().into_bytes())
}

fn edit_object(input: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let start = random.choice(Vec::from_iter((0..input.len()).filter(|&at| input[at] == b'{')))?;
    let mut values = serde_json::Deserializer::from_slice(&input[start..]).into_iter::<Value>();
    let mut object = values.next()?.ok()?;
    let members = object.as_object_mut()?;
    let key = random.choice(members.keys())?.clone();
    let old = members.remove(&key)?;
    let new = match (random.u8(..6), old) {
        (0, _) => None,
        (1, old) => Some(json!([old, old])),
        (2 | 3, Value::Array(mut items)) => {
            items.extend(random.choice(&items).cloned());
            random.shuffle(&mut items);
            items.truncate(random.usize(..=items.len()));
            Some(items.into())
        }
        (2, _) => random.choice(members.values()).cloned(),
        _ => random.choice(odd_values()),
    };
    members.extend(new.map(|new| (key, new)));
    Some([&input[..start], object.to_string().as_bytes(), &input[start + values.byte_offset()..]].concat())
}

fn odd_values() -> Vec<Value> {
    let mut values = vec![Value::Null, json!(true), json!([]), json!({}), json!([null]), json!(1e300), json!(u64::MAX)];
    values.extend([-1, 0, 1, 7].map(Value::from));
    values.extend(["", " ", "é\"\\\n😀", "{", "{}", "a:"].map(Value::from));
    values
}
