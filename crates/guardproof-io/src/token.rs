//! Random text for markers, ids and names. None of it hints at who made it.

pub const LENGTH: usize = 20;

/// Lower-case letters, so it is a word to every shell, pattern and resolver.
pub fn token() -> String {
    std::iter::repeat_with(fastrand::lowercase).take(LENGTH).collect()
}

/// Enough of a marker to search for, and too little to be mistaken for the marker coming back.
pub fn prefix(marker: &str) -> &str {
    &marker[..marker.len() / 2]
}
