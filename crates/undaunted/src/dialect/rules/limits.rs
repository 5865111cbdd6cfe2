//! The numbers in a message about a limit, which can show that the usual remedy is hopeless.

use super::pattern::Pattern;

/// Whether the message gives a rate limit, and a single request that is larger.
pub(super) fn asks_past_limit(text: &str) -> bool {
    static COUNTS: Pattern = Pattern::any_of(&[r"limit:? ([1-9]\d*),.{0,30}requested:? ~?(\d+)"]);
    matches!(COUNTS.numbers_in(text)[..], [limit, requested] if requested > limit)
}

/// Whether an overflow's message shows that the output limit alone fills the window, so that no input would fit.
pub(super) fn output_fills_window(text: &str) -> bool {
    static SUM: Pattern = Pattern::any_of(&[r"\d+ \+ (\d+) > (\d+)", r"\((\d+) > (\d+) - \d+\)"]);
    static WINDOW: Pattern = Pattern::any_of(&[
        r"context.(?:length|window|size|limit)(?: is| of|:)?(?: only)? \(?(\d[\d,]*)",
        r"(?:max.(?:model.len|total.tokens)[ =]+|must be <= ?)(\d[\d,]*)",
    ]);
    static OUTPUT: Pattern = Pattern::any_of(&[
        r"(\d[\d,]*) (?:tokens )?(?:in|for) (?:the )?(?:completion|output)",
        r"(\d[\d,]*) (?:(?:output|completion) tokens|.max.new.tokens)",
        r"max.(?:completion.|output.|new.)?tokens\W{0,2}(?: is too large:| of| is)? ?\(?(\d[\d,]*)",
    ]);
    let mut numbers = SUM.numbers_in(text);
    if numbers.is_empty() {
        numbers = [OUTPUT.numbers_in(text), WINDOW.numbers_in(text)].concat();
    }
    matches!(numbers[..], [output, window] if output >= window)
}
