//! The two looks at every tier. A tier that cannot be read does not keep the others from being judged.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use guardproof_core::keys::{Census, Question, Tier};
use guardproof_core::source::Spanned;
use guardproof_stores::{Store, Stores, Survey, unreadable};

pub(super) struct Looks<'a> {
    pub tiers: Vec<Tier<'a>>,
    /// For each tier: its store, and what the first look showed of it unless that broke off.
    stores: Vec<(&'a Arc<dyn Store>, Option<Survey>)>,
    question: &'a Question,
    patience: Duration,
    pub gaps: Vec<String>,
    pub caveats: Vec<String>,
}

impl<'a> Looks<'a> {
    pub async fn first(
        all: &'a Stores,
        names: &'a [Spanned<String>],
        question: &'a Question,
        patience: Duration,
    ) -> Result<Self> {
        let (mut tiers, mut stores) = (Vec::new(), Vec::new());
        let (mut gaps, mut caveats) = (Vec::new(), Vec::new());
        for name in names.iter().map(|name| name.as_str()) {
            let (store, mut census) = (all.get(name)?, Census::new(question, Instant::now()));
            let survey = store.scan(&mut census, patience).await;
            match &survey {
                Ok(survey) => caveats.extend(survey.caveat.map(|it| format!("in `{name}`, {it}"))),
                Err(error) => {
                    gaps.push(format!("{} before the write: {error:#}", unreadable(name)))
                }
            }
            tiers.push(Tier { name, census });
            stores.push((store, survey.ok()));
        }
        Ok(Self { tiers, stores, question, patience, gaps, caveats })
    }

    pub async fn second(&mut self) {
        for (Tier { name, census }, (store, before)) in self.tiers.iter_mut().zip(&self.stores) {
            let Some(before) = before else { continue };
            let after = look_again(store.as_ref(), census, self.question, self.patience).await;
            match after.map(|after| after.upheaval_since(before)) {
                Ok(None) => census.vouch_for_second_look(Instant::now()),
                Ok(Some(upheaval)) => self.gaps.push(format!("the store `{name}` {upheaval}")),
                Err(error) => {
                    self.gaps.push(format!("{} after the write: {error:#}", unreadable(name)))
                }
            }
        }
    }
}

async fn look_again(
    store: &dyn Store,
    census: &mut Census<'_>,
    question: &Question,
    patience: Duration,
) -> Result<Survey> {
    census.begin_second_look();
    let call = || store.roll_call(Box::new(census.roll_call()), patience);
    let answers = match question.presence_suffices().then(call).flatten() {
        Some(answers) => Some(answers.await?),
        None => None,
    };
    let Some((present, survey)) = answers else { return store.scan(census, patience).await };
    census.mark_present(&present);
    Ok(survey)
}
