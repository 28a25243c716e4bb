//! The cookies of one result or one actor.

use std::cell::RefCell;

use cookie_store::{CookieStore, RawCookie};
use hyper::HeaderMap;
use hyper::header::SET_COOKIE;
use itertools::Itertools;
use url::Url;

#[derive(Default)]
pub(crate) struct CookieJar(RefCell<CookieStore>);

impl CookieJar {
    pub(super) fn keep(&self, answer: &HeaderMap, url: &Url) {
        let lines = answer
            .get_all(SET_COOKIE)
            .iter()
            .filter_map(|line| str::from_utf8(line.as_bytes()).ok());
        let cookies = lines.filter_map(|line| RawCookie::parse(line.to_owned()).ok());
        self.0.borrow_mut().store_response_cookies(cookies, url);
    }

    /// What a request to `url` sends in its `Cookie` header.
    pub(super) fn header(&self, url: &Url) -> Option<String> {
        let store = self.0.borrow();
        let pairs =
            store.get_request_values(url).map(|(name, value)| format!("{name}={value}")).join("; ");
        Some(pairs).filter(|it| !it.is_empty())
    }

    /// The name and value of each.
    pub fn all(&self) -> Vec<(String, String)> {
        self.0.borrow().iter_unexpired().map(|it| (it.name().into(), it.value().into())).collect()
    }
}
