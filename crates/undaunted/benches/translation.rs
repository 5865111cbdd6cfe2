//! What it costs to rewrite a request, beside parsing it into a tree and writing that out again.
//!
//! `cargo bench --bench translation` fails if 100 KB take 2 ms, if time grows faster than size, or if a rewriting
//! allocates more than three times the request that it holds already.

use std::alloc::System;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use serde_json::{Value, json};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use undaunted::dialect::translate::{Destination, Faults, Translation, repair};
use undaunted::dialect::{Api, Budget};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const APIS: [Api; 4] = [Api::Chat, Api::Responses, Api::Messages, Api::Gemini];
const FILE: &str = "fn main() {\n    println!(\"é\");\n}\n";
const SIZES: [usize; 3] = [100_000, 1_000_000, 10_000_000];

fn translate(from: Api, request: &[u8], api: Api) -> Vec<u8> {
    let to = Destination { api, model: "model", is_stream: true, refused: &[], is_prefill: false };
    Translation::of(from, request, to).expect("the request can be translated").0
}

/// An agent's history of about this size. Its messages are short, which is the dearest kind for each byte.
fn history(api: Api, size: usize) -> Vec<u8> {
    let of = |steps: usize| {
        let step = |number: usize| {
            let (id, arguments) = (format!("call_{number}"), json!({"path": format!("src/{number}.rs")}).to_string());
            let call = json!({"id": id, "type": "function", "function": {"name": "read", "arguments": arguments}});
            [
                json!({"role": "user", "content": "What does the next file do?"}),
                json!({"role": "assistant", "content": "I will read it.", "tool_calls": [call]}),
                json!({"role": "tool", "tool_call_id": id, "content": FILE.repeat(8)}),
            ]
        };
        translate(Api::Chat, json!({"messages": Vec::from_iter((0..steps).flat_map(step))}).to_string().as_bytes(), api)
    };
    of(size * 100 / of(100).len())
}

/// The best time in milliseconds for each 100 KB, and all that one run allocates as a multiple of the request.
/// That is more than its peak, since it includes what is freed on the way.
fn measure(request: &[u8], rewrite: &dyn Fn(&[u8]) -> Vec<u8>) -> (f64, f64) {
    let region = Region::new(ALLOCATOR);
    let time = |_| {
        let started = Instant::now();
        black_box(rewrite(black_box(request)));
        started.elapsed().as_secs_f64()
    };
    let (first, allocated) = (time(0), region.change().bytes_allocated);
    let best = (0..20_000_000 / request.len()).map(time).fold(first, f64::min);
    (best * 1e3 * 1e5 / request.len() as f64, allocated as f64 / request.len() as f64)
}

fn main() -> ExitCode {
    let mut met = true;
    println!("{:<24}{:>27}{:>10}{:>10}", "ms for each 100 KB, at", "100 KB     1 MB    10 MB", "/ tree", "memory");
    for from in APIS {
        let requests = SIZES.map(|size| history(from, size));
        let through_tree = |request: &[u8]| serde_json::from_slice::<Value>(request).expect("JSON").to_string().into();
        let (tree, _) = measure(&requests[0], &through_tree);
        let mut row = |name: String, rewrite: &dyn Fn(&[u8]) -> Vec<u8>| {
            let [(small, _), (medium, _), (large, memory)] = requests.each_ref().map(|it| measure(it, rewrite));
            println!("{name:<24}{small:>9.3}{medium:>9.3}{large:>9.3}{:>10.2}{memory:>9.1}x", small / tree);
            met &= small < 2.0 && large < 2.0 * small && memory <= 3.0;
        };
        for api in APIS.into_iter().filter(|api| *api != from) {
            row(format!("{from:?} to {api:?}"), &|request| translate(from, request, api));
        }
        let faults = Faults::named_in("tool_call").expect("a fault");
        row(format!("{from:?}, repair"), &|request| repair(from, request, faults, "").unwrap_or_default());
        let compact = |request: &[u8]| from.dialect().compact(request, Budget::Overflow).expect("a shorter request");
        row(format!("{from:?}, compaction"), &compact);
    }
    if met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
