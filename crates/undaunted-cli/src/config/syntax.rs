//! Names the cause of a syntax error, where the parser's own message would point at something else.
//!
//! Web pages and word processors replace spaces, quotes and hyphens with characters that look the same.

use toml_parser::lexer::TokenKind;

/// What is wrong with `text`, which the parser has rejected at `offset` with `message`, and where.
pub(super) fn explain(text: &str, offset: usize, message: &str) -> Option<(usize, String)> {
    let offset = text.floor_char_boundary(offset);
    let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[offset..].find('\n').map_or(text.len(), |length| offset + length);
    let line = text[start..end].trim_start_matches('\u{feff}').trim();
    if text.contains('\0') {
        return Some((0, "the file seems to be UTF-16; save it as UTF-8, which TOML must be".to_owned()));
    }
    let misplaced = misplaced_characters(text);
    match misplaced.first() {
        Some(&(at, character)) if at < end && !line.starts_with("//") => {
            let others = misplaced.iter().filter(|(_, other)| *other == character).count() - 1;
            let others = if others > 0 { format!(" (the file has {others} more)") } else { String::new() };
            Some((at, format!("column {} has {}{others}", column(text, at), describe(character))))
        }
        _ => habit(line, message).map(|cause| (offset, cause.to_owned())),
    }
}

/// What is wrong with a value in quotes that looks right and is not, such as a URL that ends in a non-breaking space.
pub(super) fn hidden_in(value: &str) -> Option<String> {
    let ends = value.chars().next().into_iter().chain(value.chars().next_back());
    let hidden =
        value.chars().find(|it| is_invisible(*it)).or_else(|| ends.into_iter().find(|it| is_odd_space(*it)))?;
    Some(format!("the text in quotes holds {} (U+{:04X}); delete it", noun(hidden), u32::from(hidden)))
}

/// Each character that TOML does not allow where it stands, with its offset.
fn misplaced_characters(text: &str) -> Vec<(usize, char)> {
    let mut found = Vec::new();
    for token in toml_parser::Source::new(text).lex() {
        let (start, end) = (token.span().start(), token.span().end());
        let is_unclosed = |quote| end - start < 2 || !text[start..end].ends_with(quote);
        let is_misplaced: fn(char) -> bool = match token.kind() {
            TokenKind::Atom => |character| !character.is_ascii(),
            TokenKind::BasicString if is_unclosed('"') => is_curly_quote,
            TokenKind::LiteralString if is_unclosed('\'') => is_curly_quote,
            _ => continue,
        };
        found.extend(
            text[start..end].char_indices().filter(|(_, it)| is_misplaced(*it)).map(|(at, it)| (start + at, it)),
        );
    }
    found
}

fn describe(character: char) -> String {
    let remedy = match character {
        _ if is_odd_space(character) => "as pasted text often does; replace it with an ordinary space",
        _ if is_invisible(character) => "as pasted text often does; delete it",
        _ if is_curly_quote(character) => "as pasted text often does; replace it with a straight quote, \"",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "which only looks like a hyphen; replace it with -",
        _ => "which TOML allows only inside quotes",
    };
    format!("{} (U+{:04X}), {remedy}", noun(character), u32::from(character))
}

fn noun(character: char) -> String {
    match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => "a non-breaking space".to_owned(),
        _ if is_odd_space(character) => "a special space".to_owned(),
        _ if is_invisible(character) => "an invisible character".to_owned(),
        _ if is_curly_quote(character) => "a curly quote".to_owned(),
        _ => format!("the character `{character}`"),
    }
}

fn is_odd_space(character: char) -> bool {
    character.is_whitespace() && !character.is_ascii()
}

/// A soft hyphen, a space of no width, a mark of direction, or a byte order mark.
fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}'
    )
}

fn is_curly_quote(character: char) -> bool {
    matches!(character, '\u{2018}'..='\u{201f}' | '«' | '»')
}

fn column(text: &str, offset: usize) -> usize {
    1 + text[..offset].rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}').chars().count()
}

/// The cause, if the line is written as it would be in some other format.
fn habit(line: &str, message: &str) -> Option<&'static str> {
    let has_colon_after_key = line.split('=').next().is_some_and(|key| key.contains(':'));
    Some(match message {
        _ if line.starts_with("```") => "this line is a Markdown fence that was copied with the example; delete it",
        _ if line.starts_with("//") || line.starts_with(';') => "a comment begins with #",
        _ if message.starts_with("carriage return") => "the file's lines end in CR alone; save it with LF or CRLF",
        _ if message.starts_with("key with no value") && has_colon_after_key => {
            "write `key = value`, with = in place of the colon"
        }
        _ if line.contains('\\') && (message.contains("escape") || message.contains("unicode")) => {
            "a backslash in double quotes begins an escape; put a Windows path in single quotes"
        }
        _ if message.starts_with("unexpected key or value") => {
            "something follows the value; give each key a line of its own with no , or ; after it, and write 1.5, not 1,5"
        }
        "duplicate key" => "this key or table is given twice; keep only one",
        _ => return None,
    })
}
