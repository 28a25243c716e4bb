//! A server's output, which ends at a line that is too long. The MCP client would skip that line,
//! and the call would wait out its time with no cause to name.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use guardproof_io::text::LARGEST_BODY;
use guardproof_lab::program::OutputTail;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::unix::pipe::Receiver;

pub(super) struct LineLimit {
    pipe: Receiver,
    tail: OutputTail,
    /// Bytes since the last newline.
    length: usize,
}

impl LineLimit {
    pub fn new(pipe: Receiver, tail: OutputTail) -> Self {
        Self { pipe, tail, length: 0 }
    }
}

impl AsyncRead for LineLimit {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.pipe).poll_read(context, buffer))?;
        let fresh = &buffer.filled()[start..];
        let longest = self.length + memchr::memchr(b'\n', fresh).unwrap_or(fresh.len());
        if longest > LARGEST_BODY {
            self.tail.add("a line of its output is over the limit of 64 MiB");
            buffer.set_filled(start);
            return Poll::Ready(Err(io::ErrorKind::InvalidData.into()));
        }
        self.length = memchr::memrchr(b'\n', fresh).map_or(longest, |end| fresh.len() - end - 1);
        Poll::Ready(Ok(()))
    }
}
