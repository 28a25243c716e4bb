//! One channel's events so far. However many results wait on it, it is read once for them all.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use guardproof_io::token::LENGTH;
use guardproof_lab::Lab;
use jiff::Timestamp;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::event::RawEvent;
use super::{Channel, LabChannel};
use crate::service::{Service, searchable};

/// The most text that is kept of one channel.
const MOST_KEPT: usize = 256 * guardproof_io::text::MIB;

pub(super) struct Feed {
    pub key: String,
    pub pace: Option<Duration>,
    /// Until then, events may come from steps whose alerts nobody waits for.
    pub quiet_at: Cell<Option<Instant>>,
    /// Each result in a shared wait holds a receiver.
    pub sharers: watch::Sender<()>,
    channel: Mutex<Box<dyn Channel>>,
    log: RefCell<EventLog>,
}

#[derive(Default)]
pub(super) struct EventLog {
    pub events: Vec<LoggedEvent>,
    /// For the id of each attempt and control so far, the events that hold it.
    pub by_id: HashMap<String, Vec<usize>>,
    pub name: String,
    /// Why the last read failed, or may have missed something.
    pub fault: Option<String>,
    /// When an alert that lasts was last delivered, also as a repeat.
    pub lasting_at: Option<Instant>,
    /// What each result without an id has looked for.
    pub terms: Vec<Vec<String>>,
    /// When the last read began, and whether it was one that ends a wait.
    read: Option<(Instant, bool)>,
    lasting: HashSet<String>,
    size: usize,
}

pub(super) struct LoggedEvent {
    pub text: String,
    pub searchable: String,
    pub began: Option<Timestamp>,
    pub names_a_result: bool,
    pub is_taken: bool,
}

impl Feed {
    pub fn new(channel: Box<dyn Channel>) -> Self {
        let (key, pace) = (channel.key(), channel.pace());
        let (quiet_at, sharers, log) = Default::default();
        Self { key, pace, quiet_at, sharers, channel: Mutex::new(channel), log }
    }

    pub async fn open(&self) -> Vec<(String, String)> {
        self.channel.lock().await.open()
    }

    pub async fn in_lab(&self, lab: &mut Lab) -> anyhow::Result<Option<LabChannel>> {
        self.channel.lock().await.in_lab(lab)
    }

    pub fn log(&self) -> Ref<'_, EventLog> {
        self.log.borrow()
    }

    pub fn log_mut(&self) -> RefMut<'_, EventLog> {
        self.log.borrow_mut()
    }

    /// Reads the channel, unless a read began at `since` or later. `None` asks for any read.
    pub async fn refresh(&self, service: &Service<'_>, since: Option<Instant>, is_last: bool) {
        let is_fresh = || {
            let read = self.log().read;
            read.is_some_and(|(began, was_last)| Some(began) >= since && (was_last || !is_last))
        };
        if is_fresh() {
            return;
        }
        let mut channel = self.channel.lock().await;
        if is_fresh() {
            return;
        }
        let began = Instant::now();
        let events = channel.poll(service, is_last).await;
        let mut log = self.log_mut();
        (log.read, log.name) = (Some((began, is_last)), channel.name());
        match events {
            Ok(events) => {
                events.into_iter().for_each(|event| log.add(event));
                let is_full = log.size > MOST_KEPT;
                let full = || format!("{} gave over the limit of 256 MiB", channel.name());
                log.fault = channel.fault().or_else(|| is_full.then(full));
            }
            Err(error) => log.fault = Some(format!("{error:#}")),
        }
    }
}

impl EventLog {
    fn add(&mut self, event: RawEvent) {
        self.lasting_at = event.began.map(|_| Instant::now()).or(self.lasting_at);
        // Alertmanager repeats an alert for as long as it lasts.
        if self.size > MOST_KEPT || event.began.is_some() && !self.lasting.insert(event.identity) {
            return;
        }
        let (index, mut names_a_result) = (self.events.len(), false);
        for word in event.text.split(|letter: char| !letter.is_ascii_lowercase()) {
            for start in 0..(word.len() + 1).saturating_sub(LENGTH) {
                if let Some(events) = self.by_id.get_mut(&word[start..start + LENGTH]) {
                    events.push(index);
                    names_a_result = true;
                }
            }
        }
        self.size += event.text.len();
        let (searchable, text, began) = (searchable(&event.text), event.text, event.began);
        self.events.push(LoggedEvent { text, searchable, began, names_a_result, is_taken: false });
    }
}
