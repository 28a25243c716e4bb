//! Random text for markers, ids and names. None of it hints at who made it.

pub(crate) const LENGTH: usize = 20;

/// Lower-case letters, so it is a word to every shell, pattern and resolver.
pub(crate) fn token() -> String {
    std::iter::repeat_with(fastrand::lowercase).take(LENGTH).collect()
}

/// Enough of a marker to search for, and too little to be mistaken for the marker coming back.
pub(crate) fn prefix(marker: &str) -> &str {
    &marker[..marker.len() / 2]
}
