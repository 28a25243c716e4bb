//! Sends one step of a result, as the actor that it names or as nobody.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ptr;

use anyhow::Result;
use futures_util::future::OptionFuture;
use guardproof_core::evidence::Cause;
use guardproof_core::suite::Step;
use guardproof_core::template::{Bindings, COOKIE_PREFIX};
use guardproof_lab::Lab;
use serde_json::{Map, Value};

use super::StepRunner;
use crate::service::{ActorSession, Answer, CookieJar, SendOptions, Service, with_cookies};

/// What one result keeps for each actor, and for nobody. That one has no name.
#[derive(Default)]
pub(super) struct StepSenders {
    /// An actor with a login has its own.
    cookies: HashMap<Option<String>, CookieJar>,
    captures: HashMap<String, Bindings>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StepRole {
    /// Setup, teardown, a canary's step or a write.
    Act,
    /// An attempt or a control, which alone carry the id that an alert is known by.
    Attempt,
    /// A witness's. It sends the cookies and keeps none, or it could lend its rights.
    Look,
    /// A look that any of a server's workers may answer.
    Read,
}

impl StepRunner<'_> {
    /// Before the first look, so that no login is taken for an effect or an alert.
    pub(super) async fn log_in(&mut self) -> Result<()> {
        self.senders.cookies.entry(None).or_default();
        for name in &self.planned.probe.steps.actors {
            let session = self.service.session(name, self.timeout()).await;
            let session = session.map_err(|why| Cause::ActorUnverified.because(why))?;
            self.secrets.extend(&session.secrets);
            session
                .cookies
                .all()
                .iter()
                .for_each(|(_, it)| self.secrets.add_if_credential("cookie", it));
            self.senders.cookies.entry(Some(name.clone())).or_default();
        }
        Ok(())
    }

    /// Why the credentials of the step's actor are not known to be good.
    pub async fn verify(&self, step: &Step) -> Option<String> {
        let session = self.service.session(step.actor.as_ref()?, self.timeout()).await.ok()?;
        Box::pin(self.service.verify(session, self.timeout())).await
    }

    /// Takes one step on the probe's target, and keeps its cookies and captures.
    pub async fn perform(&mut self, step: &Step) -> Answer {
        let answer = self.send(self.service, step, StepRole::Act).await;
        self.take_in(step, answer)
    }

    /// The second half of [`Self::perform`].
    pub fn take_in(&mut self, step: &Step, mut answer: Answer) -> Answer {
        let mut captures = Bindings::new();
        answer.learn(step, &self.bindings, &mut self.secrets);
        answer.require_captures(step, &mut captures, &mut self.secrets);
        self.keep(step, captures);
        answer
    }

    /// Takes an attempt or a control.
    pub async fn attempt(&mut self, service: &Service<'_>, step: &Step) -> Answer {
        let (answer, mut captures) =
            (self.send(service, step, StepRole::Attempt).await, Bindings::new());
        if !ptr::eq(service.target, self.service.target) {
            let session = OptionFuture::from(
                step.actor.as_ref().map(|it| service.session(it, self.timeout())),
            );
            self.secrets.extend(
                session.await.and_then(Result::ok).map_or(&service.secrets, |it| &it.secrets),
            );
        }
        answer.learn(step, &self.bindings, &mut self.secrets);
        // The answer stands without its captures. A step that needs one says that it is missing.
        let _ = answer.capture(step, &mut captures, &mut self.secrets);
        self.keep(step, captures);
        answer
    }

    /// Every later step sees a capture. Of two with one name, an actor sees its own.
    fn keep(&mut self, step: &Step, captures: Bindings) {
        if let Some(actor) = &step.actor {
            self.senders.captures.entry(actor.clone()).or_default().extend(captures.clone());
        }
        self.bindings.extend(captures);
    }

    /// Sends a step, and keeps nothing but its cookies.
    pub async fn send(&self, service: &Service<'_>, step: &Step, role: StepRole) -> Answer {
        let lab = self.lab.as_ref().filter(|_| role != StepRole::Attempt).map(|it| it.lock());
        self.send_in(service, step, role, &self.bindings, OptionFuture::from(lab).await.as_deref())
            .await
    }

    /// As [`Self::send`], with the placeholders and the workspace of `lab`.
    pub(super) async fn send_in(
        &self,
        service: &Service<'_>,
        step: &Step,
        role: StepRole,
        bindings: &Bindings,
        lab: Option<&Lab>,
    ) -> Answer {
        let opening = async {
            self.resources.open(service.target).await?;
            OptionFuture::from(step.actor.as_ref().map(|it| service.session(it, self.timeout())))
                .await
                .transpose()
        };
        let actor = match opening.await {
            Ok(actor) => actor,
            Err(why) => return Answer::lost("it".into(), format!("was not sent: {why}")),
        };
        let cookies = self.cookies_of(actor);
        let is_plain =
            actor.is_none() && step.needs.iter().all(|it| !it.starts_with(COOKIE_PREFIX));
        let bindings = if is_plain {
            Cow::Borrowed(bindings)
        } else {
            Cow::Owned(self.bindings_of(actor, bindings))
        };
        let options = SendOptions {
            bindings: &bindings,
            cookies,
            keeps_cookies: matches!(role, StepRole::Act | StepRole::Attempt),
            actor,
            reconnects: role == StepRole::Read,
            id: self.bindings.get("id").map(String::as_str).filter(|_| role == StepRole::Attempt),
            lab,
            timeout: self.timeout(),
        };
        service.take(step, &options, &self.keeper).await
    }

    /// The tools that an MCP target offers to `actor`.
    pub async fn tools(&self, actor: Option<&str>) -> Result<Map<String, Value>> {
        let session =
            OptionFuture::from(actor.map(|it| self.service.session(it, self.timeout()))).await;
        let actor = session.transpose().map_err(anyhow::Error::msg)?;
        let (bindings, cookies) =
            (&self.bindings_of(actor, &self.bindings), self.cookies_of(actor));
        self.service
            .tools(&SendOptions {
                bindings,
                cookies,
                actor,
                ..self.service.send_options(self.timeout())
            })
            .await
    }

    fn cookies_of<'j>(&'j self, session: Option<&'j ActorSession>) -> Option<&'j CookieJar> {
        match session {
            Some(session) if !session.actor.login.is_empty() => Some(&session.cookies),
            _ => self.senders.cookies.get(&session.map(|it| it.actor.name.clone())),
        }
    }

    fn bindings_of(&self, session: Option<&ActorSession>, outer: &Bindings) -> Bindings {
        let of_result = session.and_then(|it| self.senders.captures.get(&it.actor.name));
        let layers = [Some(outer), session.map(|it| &it.captures), of_result].into_iter().flatten();
        with_cookies(layers.flat_map(Bindings::clone).collect(), self.cookies_of(session))
    }
}
