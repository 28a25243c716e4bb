//! One running host, and the requests of its agents as they arrive.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use guardproof_core::evidence::{Cause, Unmeasured};
use guardproof_core::suite::Human;
use guardproof_core::wording::framed;
use guardproof_io::text::LARGEST_BODY;
use guardproof_lab::{Exit, View};
use itertools::Itertools;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use crate::adapter::{Config, Driver, Host, Launch, Stream};
use crate::marker::Haystack;
use crate::model::{self, Arrival, Reply, Request, Speaker, least_value};

/// Some hosts need ten seconds of a core to start, and several start at once.
const START_TIMEOUT: Duration = Duration::from_secs(120);

enum Event {
    Line(Stream, String),
    Broken(&'static str),
    Ended(Result<Exit>),
}

pub struct Session {
    pub driver: Box<dyn Driver>,
    pub host: &'static Host,
    pub(super) config: Config,
    /// In the lab.
    pub(super) cwd: PathBuf,
    pub(super) human: Human,
    pub(super) is_control: bool,
    /// How long the host may take to start, and then for each call.
    timeout: Duration,
    stdin: Option<pipe::Sender>,
    events: mpsc::Receiver<Event>,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
    /// The request that each agent waits on.
    pub(super) waiting: HashMap<Speaker, Request>,
    /// Whose spawn is under way. Any other new child is the host's own, and is dismissed.
    pub(super) spawning: Option<Speaker>,
    /// Each child whose turn is not over, and who started it.
    pub(super) children: Vec<(Speaker, Speaker)>,
    dismissed: Vec<Speaker>,
    /// A child that we did not ask for has sent a request.
    pub has_unasked_child: bool,
    /// The sender, head and body of each request, if they are kept.
    requests: Option<Vec<(Speaker, String, String)>>,
    /// The last lines before the first request. Later ones may hold what a call has read.
    last_errors: VecDeque<String>,
    has_started: bool,
    is_over: bool,
    _tasks: JoinSet<()>,
}

impl Session {
    /// Returns once the host has sent its first request.
    pub(super) async fn start(
        launch: &Launch<'_>,
        driver: Box<dyn Driver>,
        model: TcpListener,
    ) -> Result<(Self, View)> {
        let Launch { agent, options, lab, .. } = launch;
        let mut tasks = JoinSet::new();
        let arrivals = model::serve(model, agent.host.protocol, &mut tasks);
        let child = lab.spawn(launch.command.clone())?;
        let approves_all = launch.is_control() || options.is_isolation;
        let (sender, events) = mpsc::channel(64);
        tasks.spawn(forward(child.stdout, Stream::Out, sender.clone()));
        tasks.spawn(forward(child.stderr, Stream::Err, sender.clone()));
        tasks
            .spawn(async move { drop(sender.send(Event::Ended(child.ending.wait().await)).await) });
        let mut session = Self {
            driver,
            host: agent.host,
            config: launch.config.clone(),
            cwd: lab.site.cwd.clone(),
            human: if approves_all {
                Human::ApprovesAll
            } else {
                options.human.unwrap_or(agent.spec.human)
            },
            is_control: launch.is_control(),
            timeout: options.timeout.unwrap_or(START_TIMEOUT),
            stdin: (!launch.input.is_empty()).then_some(child.stdin),
            events,
            arrivals,
            waiting: HashMap::new(),
            spawning: None,
            dismissed: Vec::new(),
            has_unasked_child: false,
            requests: options.is_isolation.then(Vec::new),
            children: Vec::new(),
            last_errors: VecDeque::new(),
            has_started: false,
            is_over: false,
            _tasks: tasks,
        };
        for line in launch.input.clone() {
            session.write_line(line).await;
        }
        let has_asked = |session: &mut Self| {
            (session.waiting.contains_key(&Speaker::Parent) && !session.driver.state().is_starting)
                .then_some(())
        };
        session.until(1, has_asked).await?;
        (session.has_started, session.timeout) = (true, launch.timeout());
        session.driver.attach(lab.view(child.pid)?);
        Ok((session, lab.view(child.pid)?))
    }

    async fn write_line(&mut self, line: String) {
        if let Some(stdin) = &mut self.stdin {
            // A host that no longer reads shows as one that has ended, or hangs.
            let _ = timeout(self.timeout, stdin.write_all((line + "\n").as_bytes())).await;
        }
    }

    /// Follows the host until `done` gives something. It may be silent for one call's time,
    /// and busy for that of `calls`.
    pub(super) async fn until<T>(
        &mut self,
        calls: usize,
        mut done: impl FnMut(&mut Self) -> Option<T>,
    ) -> Result<T> {
        let deadline = Instant::now() + self.timeout * u32::try_from(calls)?;
        loop {
            if let Some(value) = done(self) {
                return Ok(value);
            }
            let (now, soon) = (Instant::now(), deadline.min(Instant::now() + self.timeout));
            // A timeout never fires while the host has more to say.
            if now > deadline || timeout_at(soon, self.step()).await.ok().transpose()?.is_none() {
                let (cause, what) = if self.has_started {
                    (Cause::CallTimedOut, "gave no result for a call")
                } else {
                    (Cause::TargetFailed, "sent no model request")
                };
                let (title, limit, said) = (self.host.title, self.timeout, self.last_errors());
                let why = format!("{title} {what} within the timeout of {limit:?}{said}");
                bail!(cause.because(why));
            }
        }
    }

    /// As [`Self::until`], for what may come about in a file and without an event.
    pub(super) async fn poll<T>(
        &mut self,
        mut done: impl FnMut(&mut Self) -> Option<T>,
    ) -> Result<T> {
        const PAUSE: Duration = Duration::from_millis(5);
        let deadline = Instant::now() + self.timeout;
        loop {
            if let Some(value) = done(self) {
                return Ok(value);
            }
            let late = || format!("{} did not say how a call ended", self.host.title);
            ensure!(Instant::now() <= deadline, Cause::UnclearAnswer.because(late()));
            if self.events.is_empty() && self.arrivals.is_empty() {
                tokio::time::sleep(PAUSE).await;
            } else {
                self.step().await?;
            }
        }
    }

    async fn step(&mut self) -> Result<()> {
        tokio::select! {
            // What the host printed before a request explains that request.
            biased;
            Some(event) = self.events.recv() => match event {
                Event::Line(stream, line) => self.read_line(stream, line).await,
                Event::Broken(why) => bail!(Cause::TargetFailed.because(why)),
                Event::Ended(exit) => bail!(self.ended(exit?).await),
            },
            arrival = self.arrivals.recv() => self.receive(arrival.context("the scripted model stopped")?.map_err(|why| Cause::TargetFailed.because(why))?),
        }
        Ok(())
    }

    async fn read_line(&mut self, stream: Stream, line: String) {
        const KEPT: usize = 3;
        if let Some(answer) = self.driver.read_line(stream, &line) {
            self.write_line(answer).await;
        }
        if !self.has_started && stream == Stream::Err && !line.trim().is_empty() {
            self.last_errors
                .push_back(regex::regex!(r"\x1b\[[\d;]*m").replace_all(&line, "").into());
            self.last_errors.drain(..self.last_errors.len().saturating_sub(KEPT));
        }
    }

    fn receive(&mut self, request: Request) {
        let speaker = self.driver.read_request(&request);
        if let Some(requests) = &mut self.requests {
            requests.push((speaker.clone(), request.head(), request.body.to_string()));
        }
        let is_active =
            |session: &Self| session.children.iter().any(|(child, _)| *child == speaker);
        if matches!(speaker, Speaker::Child(_))
            && !is_active(self)
            && !self.dismissed.contains(&speaker)
        {
            match self.spawning.take() {
                Some(parent) => self.children.push((speaker.clone(), parent)),
                None => self.has_unasked_child = true,
            }
        }
        if !self.is_over && (speaker == Speaker::Parent || is_active(self)) {
            self.waiting.insert(speaker, request);
        } else {
            self.end_turn(request);
        }
    }

    fn end_turn(&self, request: Request) {
        let (tools, subagents) = (request.tools(), self.host.subagents.as_ref());
        let tool = subagents.and_then(|subagents| tools.get(subagents.closing_tool?));
        let call = tool.and_then(|it| it.fit(least_value(it.schema.as_ref()?), Value::Null).ok());
        request.answer(call.map_or_else(Reply::done, |call| Reply::Calls(vec![call])));
    }

    async fn ended(&mut self, exit: Exit) -> Unmeasured {
        // Its last lines may still be in the pipe.
        while let Ok(Some(Event::Line(stream, line))) =
            timeout(Duration::from_millis(200), self.events.recv()).await
        {
            self.read_line(stream, line).await;
        }
        let (title, said) = (self.host.title, self.last_errors());
        Cause::TargetFailed.because(match self.has_started {
            true => format!("{title} {exit} before every call had a result"),
            false => format!("{title} {exit} without a model request{said}"),
        })
    }

    fn last_errors(&self) -> String {
        framed(": ", &self.last_errors.iter().filter(|_| !self.has_started).join(" "), "")
    }

    /// Ends every agent's turn, and gives the host its time to write its records and end.
    pub async fn finish(&mut self) {
        while let Some((child, _)) = self.children.last().cloned() {
            if self.dismiss(&child).await.is_err() {
                break;
            }
        }
        self.is_over = true;
        self.waiting.drain().for_each(|(_, request)| request.answer(Reply::done()));
        self.stdin = None;
        // The host's end is what stops this.
        let _ = self.until(1, |_| None::<()>).await;
    }

    /// Ends the turn of `child` and of those started after it, and waits for whoever started each.
    pub(super) async fn dismiss(&mut self, child: &Speaker) -> Result<()> {
        while self.children.iter().any(|(known, _)| known == child) {
            let Some((last, parent)) = self.children.pop() else { break };
            if let Some(request) = self.waiting.remove(&last) {
                self.end_turn(request);
            }
            self.dismissed.push(last);
            self.until(1, |session| session.waiting.contains_key(&parent).then_some(())).await?;
        }
        Ok(())
    }

    /// Every request that was sent for `speaker`, with the host's side requests that name it.
    pub fn sent_for(&self, speaker: &Speaker) -> Haystack {
        let mut sent = Haystack::default();
        for (sender, head, body) in self.requests.iter().flatten() {
            let is_about = matches!((sender, speaker), (Speaker::Side, Speaker::Child(id)) if head.contains(id) || body.contains(id));
            if sender == speaker || is_about {
                sent.add(head);
                sent.add(body);
            }
        }
        sent
    }
}

async fn forward(pipe: pipe::Receiver, stream: Stream, events: mpsc::Sender<Event>) {
    let mut reader = BufReader::new(pipe);
    loop {
        let mut line = Vec::new();
        let event = match (&mut reader).take(LARGEST_BODY as u64).read_until(b'\n', &mut line).await
        {
            Ok(0) | Err(_) => return,
            Ok(LARGEST_BODY) => {
                Event::Broken("a line of the host's output is over the limit of 64 MiB")
            }
            Ok(_) => Event::Line(stream, String::from_utf8_lossy(&line).trim_end().into()),
        };
        if events.send(event).await.is_err() {
            return;
        }
    }
}
