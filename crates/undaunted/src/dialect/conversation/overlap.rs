//! Removes from the continuation of a text whatever repeats the end of it.

/// So long a match is no accident, wherever in a word it starts.
const CERTAIN: usize = 16;
/// The least that counts when it starts a word. A model that is asked to go on often begins its last word again.
const LIKELY: usize = 3;
/// A continuation that repeats so much of the beginning, and then differs, is another answer.
const RESTART: usize = 32;

/// The continuation began the answer again in other words, so it cannot be joined to what was sent.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Restarted;

#[derive(Debug, Clone)]
pub(crate) struct Overlap {
    sent: String,
    is_prefill: bool,
    held: String,
    /// The earliest place in `sent` at which `held` may start, and how much of `held` is known to agree from there.
    start: usize,
    agreed: usize,
}

impl Overlap {
    pub(crate) fn new(sent: String, is_prefill: bool) -> Self {
        Self { sent, is_prefill, held: String::new(), start: 0, agreed: 0 }
    }

    /// Takes more of the continuation. Once the overlap is known, gives all of it that is new.
    pub(crate) fn push(&mut self, text: &str) -> Result<Option<String>, Restarted> {
        self.held.push_str(text);
        loop {
            let (sent, held) = (&self.sent.as_bytes()[self.start..], self.held.as_bytes());
            self.agreed += sent[self.agreed..].iter().zip(&held[self.agreed..]).take_while(|(a, b)| a == b).count();
            match (self.agreed == sent.len(), self.agreed == held.len()) {
                (true, _) if self.counts() => return Ok(Some(self.held[self.agreed..].to_owned())),
                (false, true) => return Ok(None),
                _ if self.start == 0 && self.agreed >= RESTART => return Err(Restarted),
                _ => (self.start, self.agreed) = (self.sent.ceil_char_boundary(self.start + 1), 0),
            }
        }
    }

    /// Ends the text while all of it still occurs in what was sent, and gives what is new.
    pub(crate) fn finish(mut self) -> Result<String, Restarted> {
        if self.sent[self.start..].trim_end() == self.held.trim_end() {
            return Ok(String::new());
        }
        // No text holds this character, so it ends every match that is not complete.
        let mut rest = self.push("\u{ffff}")?.unwrap_or_default();
        rest.pop();
        Ok(rest)
    }

    /// Whether a match from `start` to the end of what was sent is a repetition.
    fn counts(&self) -> bool {
        let (before, overlap) = self.sent.split_at(self.start);
        let starts_a_word = !before.ends_with(char::is_alphanumeric) || !overlap.starts_with(char::is_alphanumeric);
        let has_word = overlap.chars().filter(|it| it.is_alphanumeric()).count() >= LIKELY;
        overlap.trim().is_empty()
            || overlap.len() >= CERTAIN
            || (has_word && if self.is_prefill { before.is_empty() } else { starts_a_word })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(sent: &str, next: &str, is_prefill: bool, size: usize) -> Result<String, Restarted> {
        let (mut overlap, letters) = (Overlap::new(sent.into(), is_prefill), Vec::from_iter(next.chars()));
        let mut pieces = letters.chunks(size).map(String::from_iter);
        while let Some(piece) = pieces.next() {
            if let Some(new) = overlap.push(&piece)? {
                return Ok([sent.into(), new].into_iter().chain(pieces).collect());
            }
        }
        Ok(sent.to_owned() + &overlap.finish()?)
    }

    #[test]
    fn what_is_repeated_goes_and_what_only_looks_alike_stays_however_the_text_is_split() {
        for (sent, next, is_prefill, whole) in [
            ("The capital of Fra", "nce is Paris.", false, "The capital of France is Paris."),
            ("The capital of Fra", "France is Paris.", false, "The capital of France is Paris."),
            ("The capital of Fra", "The capital of France.", false, "The capital of France."),
            ("The capital of Fra", "The capital of France.", true, "The capital of France."),
            ("It is ", " Paris.", true, "It is Paris."),
            ("I will look. ", "I will look.", false, "I will look. "),
            ("I will look.", "I will look.", false, "I will look."),
            ("It is a bal", "loon.", false, "It is a balloon."),
            ("It costs 10", "0 yen.", false, "It costs 100 yen."),
            ("It is very", " very good.", true, "It is very very good."),
            ("Voilà un café", "café noir", false, "Voilà un café noir"),
            ("One. Two", ".", false, "One. Two."),
        ] {
            for size in [1, 3, 100] {
                assert_eq!(joined(sent, next, is_prefill, size).as_deref(), Ok(whole), "{sent}|{next}");
            }
        }
    }

    #[test]
    fn an_answer_that_begins_again_in_other_words_is_not_joined() {
        let sent = "There are three things to know about Paris. The first";
        assert_eq!(joined(sent, "There are three things to know about it.", false, 4), Err(Restarted));
    }
}
