//! Words for errors: their causes, and guesses at what a misspelt name was meant to be.

/// The choice of which `name` may be a misspelling.
pub(crate) fn nearest<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let likeness = |choice: &str| strsim::jaro_winkler(&name, &choice.to_lowercase());
    choices.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|nearest| likeness(nearest) >= 0.8)
}

/// An error and its causes, on one line.
pub(crate) fn with_causes(error: &miette::Report) -> String {
    error.chain().map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
