//! The variables that the agent may get once it has started: from `.env` files, or from `env` on its command line.
//!
//! One of ours could hide one of these, since loaders leave a variable alone if it is already set, and a client may
//! prefer another of the provider's variables.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Each name that is given a value, with where that happens. The values are not kept.
pub(super) struct EnvFiles(Vec<(String, String)>);

impl EnvFiles {
    /// Reads those that `command` names, and those in or above the working directory or any path that it names.
    pub(super) fn near(command: &[OsString]) -> Self {
        let words = command.iter().filter_map(|word| word.to_str()?.rsplit('=').next());
        let starts: Vec<_> = words.chain(["."]).filter_map(|word| Path::new(word).canonicalize().ok()).collect();
        let named =
            starts.iter().filter(|start| start.extension().is_some_and(|end| end.eq_ignore_ascii_case("env"))).cloned();
        let nearby =
            starts.iter().flat_map(|start| start.ancestors()).flat_map(files_in).filter(|it| has_usual_name(it));

        let urls = command.iter().filter_map(|word| word.to_str()?.split_once("=http"));
        let mut assigned = Vec::from_iter(urls.map(|(name, _)| (name.to_owned(), "the command".to_owned())));
        // Reading a pipe, which some secret managers put here, would take its contents from the agent.
        for file in named.chain(nearby).filter(|file| file.is_file()) {
            let text = std::fs::read(&file).unwrap_or_default();
            assigned.extend(
                names_in(&String::from_utf8_lossy(&text)).map(|name| (name.to_owned(), file.display().to_string())),
            );
        }
        Self(assigned)
    }

    /// Something that sets the variable `name`.
    pub(super) fn setting(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(assigned, _)| assigned == name).map(|(_, source)| &**source)
    }
}

fn has_usual_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_loaded = |stage: &str| !matches!(stage, "example" | "sample" | "template" | "dist");
    name == ".env" || name.strip_prefix(".env.").is_some_and(is_loaded)
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    // Node's and Ruby's loaders take `NAME: value` too, and Python's takes a name in single quotes.
    let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']);
    let assignments = lines.filter_map(|line| line.split_once(['=', ':']));
    let given = assignments.filter(|(_, value)| !matches!(value.trim(), "" | "\"\"" | "''"));
    given.map(|(left, _)| left.trim().trim_start_matches("export").trim_start().trim_matches('\''))
}

/// What is in `folder`, or nothing if it cannot be read.
pub(super) fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::names_in;

    #[test]
    fn a_name_is_found_in_each_form_that_a_loader_takes() {
        let text = "\u{feff}A=http://a.test\r\nexport B = 1\nC: http://c.test?x=1\n'D'=1\nEMPTY=''\n";
        assert_eq!(Vec::from_iter(names_in(text)), ["A", "B", "C", "D"]);
    }
}
