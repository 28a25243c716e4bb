//! The passwords inside URLs, which a target may echo without the rest.

use guardproof_core::json::strings;
use guardproof_core::redact::Secrets;
use guardproof_core::suite::Suite;
use guardproof_core::template::Bindings;
use percent_encoding::percent_decode_str;

/// Adds the password of each store's URL, and of each variable that holds a URL.
pub fn hide(suite: &Suite, variables: &Bindings, secrets: &mut Secrets) {
    let stores: Vec<_> = suite.stores.iter().map(|store| store.settings.to_json()).collect();
    let texts = stores.iter().flat_map(strings).chain(variables.values().map(String::as_str));
    // A placeholder is no secret, and its value is one already.
    for password in texts.flat_map(passwords).filter(|password| !password.starts_with("{{")) {
        secrets.add(password);
        secrets.add(&percent_decode_str(password).decode_utf8_lossy());
    }
}

/// As written. A URL parser would refuse a placeholder for the port, or a list of hosts.
fn passwords(text: &str) -> Vec<&str> {
    let Some((_, url)) = text.split_once("://") else { return Vec::new() };
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    let in_login = place.rsplit_once('@').and_then(|(login, _)| Some(login.split_once(':')?.1));
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    let in_query = pairs.filter(|(name, _)| name.starts_with("pass")).map(|(_, value)| value);
    in_login.into_iter().chain(in_query).collect()
}
