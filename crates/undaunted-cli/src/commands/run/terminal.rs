//! A live line on a terminal that the agent is writing to as well.
//!
//! The line has the bottom row, and the scrolling region ends above it, so the agent's output never meets it, even in
//! the middle of a line. An agent that has taken the terminal out of line mode draws the screen itself, so there the
//! text goes to the window's title.

use std::io::{IsTerminal, stderr};

use super::notice::write;

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
/// Down and up again in the same column, which scrolls if the cursor was on the bottom row.
const MAKE_ROOM: &str = "\x1bD\x1b[A";
const SCROLL_ALL: &str = "\x1b[r";
const ERASE_ROW: &str = "\x1b[0m\x1b[2K";
const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b[23;2t";

/// Where the text may go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    BottomRow { rows: u16, columns: u16 },
    Title,
}

/// Where a live line could go just now: nowhere, if this is no terminal that we can draw on.
pub(super) fn place() -> Option<Place> {
    if !stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|kind| kind == "dumb") {
        return None;
    }
    if !is_in_line_mode()? {
        return Some(Place::Title);
    }
    let (rows, columns) = console::Term::stderr().size_checked().filter(|(rows, _)| *rows > 2)?;
    Some(Place::BottomRow { rows, columns })
}

/// `None` for a job in the background, whose terminal is someone else's.
#[cfg(unix)]
fn is_in_line_mode() -> Option<bool> {
    use nix::sys::termios::{LocalFlags, tcgetattr};
    use nix::unistd::{getpgrp, tcgetpgrp};

    let settings = tcgetattr(stderr()).ok()?;
    let is_in_background = tcgetpgrp(stderr()).is_ok_and(|foreground| foreground != getpgrp());
    (!is_in_background).then(|| settings.local_flags.contains(LocalFlags::ICANON))
}

#[cfg(not(unix))]
fn is_in_line_mode() -> Option<bool> {
    None
}

#[derive(Default)]
pub(super) struct LiveLine {
    shown: Option<(Place, String)>,
}

impl LiveLine {
    pub(super) fn show(&mut self, place: Place, text: String) {
        let is_in_place = match &self.shown {
            Some(shown) if shown.0 == place && shown.1 == text => return,
            shown => shown.as_ref().is_some_and(|shown| shown.0 == place),
        };
        if !is_in_place {
            self.clear();
        }
        let codes = match place {
            Place::BottomRow { rows, columns } => {
                let room = if is_in_place { "" } else { MAKE_ROOM };
                let text = console::truncate_str(&text, usize::from(columns - 1), "");
                let scroll_above = format!("\x1b[1;{}r", rows - 1);
                format!("{room}{SAVE_CURSOR}{scroll_above}\x1b[{rows};1H{ERASE_ROW}{text}{RESTORE_CURSOR}")
            }
            Place::Title => format!("{}\x1b]2;{text}\x07", if is_in_place { "" } else { SAVE_TITLE }),
        };
        write(codes.as_bytes());
        self.shown = Some((place, text));
    }

    pub(super) fn clear(&mut self) {
        let codes = match self.shown.take() {
            Some((Place::BottomRow { rows, .. }, _)) => {
                format!("{SAVE_CURSOR}{SCROLL_ALL}\x1b[{rows};1H{ERASE_ROW}{RESTORE_CURSOR}")
            }
            Some((Place::Title, _)) => RESTORE_TITLE.to_owned(),
            None => return,
        };
        write(codes.as_bytes());
    }
}
