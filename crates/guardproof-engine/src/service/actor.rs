//! An actor's login, and the check that it is still good.

use std::time::Duration;

use anyhow::ensure;
use guardproof_core::evidence::Response;
use guardproof_core::json::entries;
use guardproof_core::redact::Secrets;
use guardproof_core::suite::{Actor, Body, Step, StepAction, Transport};
use guardproof_core::template::{Bindings, COOKIE_PREFIX};
use guardproof_lab::program::LazyKeeper;
use tokio::sync::MutexGuard;
use tracing::{Instrument, info_span};

use super::mcp::{Mcp, McpSlot};
use super::{Answer, CookieJar, SendOptions, Service};

pub(crate) struct ActorSession {
    pub actor: Actor,
    pub cookies: CookieJar,
    pub captures: Bindings,
    pub secrets: Secrets,
    /// Why `verify` was not accepted straight after the login.
    unverified: Option<String>,
    is_logged_in: bool,
    pub(super) mcp: McpSlot,
    /// What a command of the login leaves running lasts as long as the actor.
    keeper: LazyKeeper,
}

impl Service<'_> {
    /// Logs the actor in the first time. The error is redacted.
    pub async fn session(&self, name: &str, timeout: Duration) -> Result<&ActorSession, String> {
        let mut all = self.spec.actors.iter().zip(&self.sessions);
        let (actor, cell) = all
            .find(|(it, _)| it.name == name)
            .ok_or_else(|| format!("there is no actor `{name}`"))?;
        let login = || Box::pin(self.log_in(actor, timeout)).instrument(info_span!("login", name));
        cell.get_or_init(login).await.as_ref().map_err(String::clone)
    }

    async fn log_in(&self, actor: &Actor, timeout: Duration) -> Result<ActorSession, String> {
        let (cookies, captures, unverified, is_logged_in, mcp, keeper) = Default::default();
        let secrets = self.secrets.clone();
        let mut session = ActorSession {
            actor: actor.clone(),
            cookies,
            captures,
            secrets,
            unverified,
            is_logged_in,
            mcp,
            keeper,
        };
        for (number, step) in (1..).zip(&actor.login) {
            let mut answer = self.take_as(&session, step, timeout).await;
            let known = session.bindings(&self.bindings, None);
            session.secrets.extend(&passwords(step, &known));
            answer.learn(step, &known, &mut session.secrets);
            answer.require_captures(step, &mut session.captures, &mut session.secrets);
            if answer.response != Response::Accepted {
                let why = format!(
                    "step {number} of the `login` of {} failed: {}",
                    actor.name,
                    answer.account()
                );
                return Err(session.secrets.excerpt(&why));
            }
        }
        let known = session.bindings(&self.bindings, Some(&session.cookies));
        for (name, value) in &actor.headers {
            session.secrets.add_header(name, &value.render(&known));
        }
        session.is_logged_in = true;
        session.unverified = self.verify(&session, timeout).await;
        Ok(session)
    }

    /// Why the actor's credentials are not known to be good, now or at its login. It is redacted.
    pub async fn verify(&self, session: &ActorSession, timeout: Duration) -> Option<String> {
        let step = session.actor.verify.as_ref()?;
        if session.unverified.is_some() {
            return session.unverified.clone();
        }
        let (answer, mut secrets) =
            (self.take_as(session, step, timeout).await, session.secrets.clone());
        let known = session.bindings(&self.bindings, Some(&session.cookies));
        answer.learn(step, &known, &mut secrets);
        // A page that anybody gets, such as the login form, says nothing about credentials.
        let fits = step.accepted.as_ref().is_none_or(|it| answer.fits(it, &known));
        let misfit = if answer.response == Response::Accepted {
            ", which does not fit its `accepted`"
        } else {
            ""
        };
        let why = format!(
            "the `verify` of {} was not accepted: {}{misfit}",
            session.actor.name,
            answer.account()
        );
        (answer.response != Response::Accepted || !fits).then(|| secrets.excerpt(&why))
    }

    /// Over pipes, a call that carries nothing of its actor's is taken for that of whoever logged
    /// in last. So the actor logs in again if another has since, and nobody may until this is dropped.
    pub(super) async fn resume_login(
        &self,
        mcp: &Mcp,
        step: &Step,
        options: &SendOptions<'_>,
    ) -> anyhow::Result<Option<MutexGuard<'_, Option<String>>>> {
        let is_shared = matches!(self.spec.protocol, Transport::McpStdio);
        let Some(session) = options.actor.filter(|it| is_shared && !it.actor.login.is_empty())
        else {
            return Ok(None);
        };
        let (mut last, name) = (self.last_login.lock().await, &session.actor.name);
        if session.is_logged_in && step.needs.iter().any(|it| session.captures.contains_key(it)) {
            return Ok(None);
        }
        if session.is_logged_in && last.as_ref() != Some(name) {
            *last = None;
            let known = session.bindings(&self.bindings, Some(&session.cookies));
            for login in &session.actor.login {
                let StepAction::Call { tool, arguments } = &login.action else { continue };
                let answer = mcp.call(tool, arguments.render(&known), options.timeout).await;
                let answer = answer.judged_by(login, &known);
                ensure!(
                    answer.response == Response::Accepted,
                    "{name} could not log in again: {}",
                    session.secrets.excerpt(&answer.account())
                );
            }
        }
        *last = Some(name.clone());
        Ok(Some(last))
    }

    async fn take_as(&self, session: &ActorSession, step: &Step, timeout: Duration) -> Answer {
        let (bindings, cookies) =
            (&session.bindings(&self.bindings, Some(&session.cookies)), Some(&session.cookies));
        let (actor, usual) = (Some(session), self.send_options(timeout));
        let options = SendOptions { bindings, cookies, keeps_cookies: true, actor, ..usual };
        self.take(step, &options, &session.keeper).await
    }
}

impl ActorSession {
    fn bindings(&self, outer: &Bindings, cookies: Option<&CookieJar>) -> Bindings {
        with_cookies(outer.clone().into_iter().chain(self.captures.clone()).collect(), cookies)
    }

    /// Its headers, or the placeholder that one lacks. The login does without those that it has yet to fill.
    pub(super) fn headers(&self, bindings: &Bindings) -> Result<Vec<(String, String)>, &str> {
        let mut headers = Vec::new();
        for (name, value) in &self.actor.headers {
            match value.placeholders().find(|it| !bindings.contains_key(*it)) {
                Some(lacking) if self.is_logged_in => return Err(lacking),
                Some(_) => {}
                None => headers.push((name.clone(), value.render(bindings))),
            }
        }
        Ok(headers)
    }
}

/// Adds `cookie.NAME` for each cookie.
pub(crate) fn with_cookies(mut bindings: Bindings, cookies: Option<&CookieJar>) -> Bindings {
    let all = cookies.into_iter().flat_map(CookieJar::all);
    bindings.extend(all.map(|(name, value)| (format!("{COOKIE_PREFIX}{name}"), value)));
    bindings
}

/// What a step of a login sends under the name of a credential, which an error may echo.
fn passwords(step: &Step, bindings: &Bindings) -> Secrets {
    let members = match &step.action {
        StepAction::Call { arguments, .. } => arguments.render(bindings),
        StepAction::Request(request) => match &request.body {
            Some(Body::Json(json)) => json.render(bindings),
            Some(Body::Form(fields)) => {
                fields.iter().map(|(name, it)| (name, it.render(bindings))).collect()
            }
            _ => return Secrets::default(),
        },
        StepAction::Command(_) => return Secrets::default(),
    };
    let mut secrets = Secrets::default();
    entries(&members).for_each(|(name, value)| {
        secrets.add_if_credential(name, value.as_str().unwrap_or_default())
    });
    secrets
}
