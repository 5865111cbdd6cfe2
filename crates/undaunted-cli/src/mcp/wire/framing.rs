//! One message a line, in bounded memory.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::message::{Message, text};
use super::outline::Outline;

const CHUNK: usize = 64 << 10;

#[derive(Debug)]
pub(crate) enum Frame {
    /// A line, without its ending.
    Line(String),
    /// A line past the limit. If it was a message, this is its top level, which says whom to tell.
    TooLarge(Option<Message>),
}

pub(crate) struct Frames<R> {
    reader: BufReader<R>,
    limit: usize,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    pub(crate) fn new(reader: R, limit: usize) -> Self {
        Self { reader: BufReader::with_capacity(CHUNK, reader), limit }
    }

    /// The next frame, or `None` at the end. Dropping the future loses the line being read.
    pub(crate) async fn next(&mut self) -> io::Result<Option<Frame>> {
        let mut line = self.read_up_to(self.limit + "\r\n".len()).await?;
        if line.is_empty() {
            return Ok(None);
        }
        let content = line.strip_suffix(b"\n").unwrap_or(&line);
        let length = content.strip_suffix(b"\r").unwrap_or(content).len();
        if length <= self.limit {
            line.truncate(length);
            return Ok(Some(Frame::Line(text(line))));
        }
        let mut outline = Outline::default();
        loop {
            outline.feed(&line);
            if line.is_empty() || line.ends_with(b"\n") {
                return Ok(Some(Frame::TooLarge(outline.finish())));
            }
            line = self.read_up_to(CHUNK).await?;
        }
    }

    async fn read_up_to(&mut self, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (&mut self.reader).take(most as u64).read_until(b'\n', &mut bytes).await?;
        Ok(bytes)
    }
}
