//! What every part that touches the machine needs: the user's files, paths, TLS and random words.

pub mod cause;
pub mod http_body;
pub mod load;
pub mod paths;
pub mod text;
pub mod tls;
pub mod token;

/// A target must never see this word.
pub const NAME: &str = "guardproof";

pub fn names_us(text: &str) -> bool {
    text.to_ascii_lowercase().contains(NAME)
}
