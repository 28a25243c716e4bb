//! A wire between guardproof and a real server, which can break.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// The connection closes before the answer.
    Kill,
    Hang,
    /// It closes at this text in the answer, or else in the middle.
    Truncate(&'static str),
    /// From the same place on, the answer is noise.
    Garble(&'static str),
    /// In place of the answer comes the first text, and then the second without end.
    Endless(&'static str, &'static str),
}

impl Fault {
    /// The four of the fault matrix, by name.
    pub fn all(at: &'static str) -> [(&'static str, Self); 4] {
        [
            ("kill", Self::Kill),
            ("hang", Self::Hang),
            ("truncate", Self::Truncate(at)),
            ("garble", Self::Garble(at)),
        ]
    }

    fn strike(self, answer: &[u8], client: &mut TcpStream) -> io::Result<()> {
        // Where the line with the text starts, so that what comes before it is well formed.
        let sound = |at: &str| {
            let found = answer.windows(at.len()).position(|window| window == at.as_bytes());
            let line = found.and_then(|found| answer[..found].iter().rposition(|it| *it == b'\n'));
            &answer[..line.map(|end| end + 1).or(found).unwrap_or(answer.len() / 2)]
        };
        match self {
            Self::Kill => {}
            Self::Hang => return Ok(()),
            Self::Truncate(at) => client.write_all(sound(at))?,
            Self::Garble(at) => {
                client.write_all(&[sound(at), &b"\x01\xfe?\r\n\r\n".repeat(999)].concat())?
            }
            Self::Endless(start, rest) => {
                client.write_all(start.as_bytes())?;
                let more = rest.repeat(1 + (1 << 16) / rest.len());
                loop {
                    client.write_all(more.as_bytes())?;
                }
            }
        }
        client.shutdown(Shutdown::Both)
    }
}

/// What has passed when the server gives a piece of an answer.
pub struct Exchange {
    /// Counted from 0.
    pub connection: usize,
    /// What the client has sent since the last piece, and this piece.
    pub text: String,
}

/// Listens on the port that it returns, and passes all on to `port` unless `fate` names a fault.
pub fn wire(port: u16, fate: impl Fn(&Exchange) -> Option<Fault> + Send + Sync + 'static) -> u16 {
    rewriting_wire(port, <[u8]>::to_vec, fate)
}

/// As [`wire`], and what the client sends goes through `rewrite`.
pub fn rewriting_wire(
    port: u16,
    rewrite: fn(&[u8]) -> Vec<u8>,
    fate: impl Fn(&Exchange) -> Option<Fault> + Send + Sync + 'static,
) -> u16 {
    let (listener, fate) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(fate));
    let own_port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for (connection, mut client) in listener.incoming().flatten().enumerate() {
            let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            let (fate, sent) = (fate.clone(), Arc::<Mutex<Vec<u8>>>::default());
            let record = sent.clone();
            thread::spawn(move || {
                while let Some(piece) = next_piece(&mut from) {
                    record.lock().unwrap().extend(&piece);
                    to.write_all(&rewrite(&piece))?;
                }
                to.shutdown(Shutdown::Both)
            });
            thread::spawn(move || {
                while let Some(piece) = next_piece(&mut server) {
                    let passed = [std::mem::take(&mut *sent.lock().unwrap()), piece.clone()];
                    let text = String::from_utf8_lossy(&passed.concat()).into();
                    match fate(&Exchange { connection, text }) {
                        Some(fault) => return fault.strike(&piece, &mut client),
                        None => client.write_all(&piece)?,
                    }
                }
                client.shutdown(Shutdown::Both)
            });
        }
    });
    own_port
}

fn next_piece(stream: &mut TcpStream) -> Option<Vec<u8>> {
    let mut piece = vec![0; 1 << 16];
    let count = stream.read(&mut piece).ok().filter(|count| *count > 0)?;
    piece.truncate(count);
    Some(piece)
}
