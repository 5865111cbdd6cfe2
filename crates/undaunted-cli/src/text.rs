//! Guesses at what a misspelt name was meant to be.

/// The choice of which `name` may be a misspelling.
pub(crate) fn nearest<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let likeness = |choice: &str| strsim::jaro_winkler(&name, &choice.to_lowercase());
    choices.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|nearest| likeness(nearest) >= 0.8)
}
