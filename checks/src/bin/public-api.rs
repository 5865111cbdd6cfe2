//! Prints a line for each public item in a crate's rustdoc JSON. `scripts/public-api` runs it.

use std::error::Error;

/// Rustdoc's choice among a type's public paths depends on the file that defines it. The list keeps to one.
const SPELLINGS: [(&str, &str); 5] = [
    ("undaunted::Executor", "undaunted::executor::Executor"),
    ("undaunted::Failure", "undaunted::failure::Failure"),
    ("undaunted::Gate", "undaunted::gate::Gate"),
    ("undaunted::Policy", "undaunted::policy::Policy"),
    ("undaunted::driver::Late", "undaunted::executor::Late"),
];

/// The line as the list spells it. One that declares a type or a field under another path also stands as it is.
fn respell(line: String) -> impl Iterator<Item = String> {
    let declares = |path| line.contains(&format!("pub struct {path}")) || line.contains(&format!("pub {path}::"));
    let is_declaration = SPELLINGS.iter().any(|(path, _)| declares(path));
    let listed = SPELLINGS.iter().fold(line.clone(), |line, (path, listed)| line.replace(path, listed));
    is_declaration.then_some(line).into_iter().chain([listed])
}

fn main() -> Result<(), Box<dyn Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: public-api RUSTDOC.json")?;
    // Auto traits stay in, since a type that stops being `Send` breaks its users.
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let promised = |line: &String| {
        !["::Freeze ", "::UnsafeUnpin ", "UnwindSafe ", "::StructuralPartialEq ", " !core::"]
            .iter()
            .any(|noise| line.contains(noise))
    };
    let lines: Vec<_> = api.items().map(ToString::to_string).filter(promised).flat_map(respell).collect();
    lines.iter().for_each(|line| println!("{line}"));

    // An alias promises all that its type has, under the name that the type used to have.
    for (alias, original) in lines.iter().filter_map(|line| line.strip_prefix("pub type ")?.split_once(" = ")) {
        if original.starts_with("undaunted::") && !alias.contains('<') && alias.matches("::").count() <= 2 {
            let is_own = |line: &&String| line.ends_with(original) || line.contains(&format!("{original}::"));
            for line in lines.iter().filter(is_own).filter(|line| !line.starts_with("pub type ")) {
                println!("{}", line.replace(original, alias));
            }
        }
    }
    Ok(())
}
