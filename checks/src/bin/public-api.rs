//! Prints a line for each public item in a crate's rustdoc JSON. `scripts/public-api` runs it.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: public-api RUSTDOC.json")?;
    // Auto traits stay in, since a type that stops being `Send` breaks its users.
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let promised = |line: &String| {
        !["::Freeze ", "::UnsafeUnpin ", "UnwindSafe ", "::StructuralPartialEq ", " !core::"]
            .iter()
            .any(|noise| line.contains(noise))
    };
    api.items().map(ToString::to_string).filter(promised).for_each(|line| println!("{line}"));
    Ok(())
}
