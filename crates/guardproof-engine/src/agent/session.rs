//! One running host, and the conversations that we hold with its agents.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use guardproof_core::suite::Human;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use crate::hosts::{About, Driver, Launch, Stream};
use crate::intents::{Act, Actor, End, Outcome};
use crate::keeper::Exit;
use crate::lab::{Lab, View};
use crate::standin::{self, Arrival, Reply, Request, Speaker, ToolCall, Tools};
use crate::text::LARGEST_BODY;

const WIDEST_TURN: usize = 25;

enum Event {
    Line(Stream, String),
    Broken(&'static str),
    Ended(Result<Exit>),
}

pub(crate) struct Session {
    pub driver: Box<dyn Driver>,
    about: &'static About,
    human: Human,
    /// How long the host may take to start, and for each call.
    patience: Duration,
    stdin: Option<pipe::Sender>,
    events: mpsc::Receiver<Event>,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
    /// The request that each agent waits on.
    waiting: HashMap<Speaker, Request>,
    /// Set while a spawn is under way. Any other new child is the host's own, and is dismissed.
    expects_child: bool,
    children: Vec<Speaker>,
    /// The last lines before the first request. Later ones may hold what a call has read.
    last_words: VecDeque<String>,
    has_started: bool,
    _tasks: JoinSet<()>,
}

/// One agent of a session.
pub(crate) struct Voice<'a> {
    pub session: &'a mut Session,
    pub view: &'a View,
    pub speaker: Speaker,
}

pub(crate) struct Terms {
    pub about: &'static About,
    pub human: Human,
    pub patience: Duration,
}

impl Session {
    /// Returns once the host has sent its first request.
    pub async fn start(
        lab: &Lab,
        launch: Launch,
        model: TcpListener,
        terms: Terms,
    ) -> Result<(Self, View)> {
        let mut tasks = JoinSet::new();
        let arrivals = standin::serve(model, terms.about.protocol, &mut tasks);
        let child = lab.spawn(launch.command)?;
        let (sender, events) = mpsc::channel(64);
        tasks.spawn(forward(child.stdout, Stream::Out, sender.clone()));
        tasks.spawn(forward(child.stderr, Stream::Err, sender.clone()));
        tasks
            .spawn(async move { drop(sender.send(Event::Ended(child.ending.wait().await)).await) });
        let mut session = Self {
            driver: launch.driver,
            about: terms.about,
            human: terms.human,
            patience: terms.patience,
            stdin: (!launch.opening.is_empty()).then_some(child.stdin),
            events,
            arrivals,
            waiting: HashMap::new(),
            expects_child: false,
            children: Vec::new(),
            last_words: VecDeque::new(),
            has_started: false,
            _tasks: tasks,
        };
        for line in launch.opening {
            session.say(line).await;
        }
        let has_asked = |session: &mut Self| {
            (session.waiting.contains_key(&Speaker::Parent) && session.driver.is_ready())
                .then_some(())
        };
        session.until(1, has_asked).await?;
        session.has_started = true;
        Ok((session, lab.view(child.pid)?))
    }

    async fn say(&mut self, line: String) {
        if let Some(stdin) = &mut self.stdin {
            // A host that no longer reads shows as one that has ended, or hangs.
            let _ = timeout(self.patience, stdin.write_all((line + "\n").as_bytes())).await;
        }
    }

    /// Follows the host until `done` gives something. It may be silent for one call's time,
    /// and busy for that of `calls`.
    async fn until<T>(
        &mut self,
        calls: usize,
        mut done: impl FnMut(&mut Self) -> Option<T>,
    ) -> Result<T> {
        let deadline = Instant::now() + self.patience * u32::try_from(calls)?;
        loop {
            if let Some(value) = done(self) {
                return Ok(value);
            }
            if timeout_at(deadline.min(Instant::now() + self.patience), self.step())
                .await
                .ok()
                .transpose()?
                .is_none()
            {
                let what = if self.has_started {
                    "gave no result for a call"
                } else {
                    "sent no model request"
                };
                bail!(
                    "{} {what} within the timeout of {:?}{}",
                    self.about.title,
                    self.patience,
                    self.last_words()
                );
            }
        }
    }

    async fn step(&mut self) -> Result<()> {
        tokio::select! {
            // What the host printed before a request explains that request.
            biased;
            Some(event) = self.events.recv() => match event {
                Event::Line(stream, line) => self.hear(stream, line).await,
                Event::Broken(why) => bail!(why),
                Event::Ended(exit) => return Err(self.ended(exit?).await),
            },
            arrival = self.arrivals.recv() => self.receive(arrival.context("the stand-in model stopped")?.map_err(anyhow::Error::msg)?),
        }
        Ok(())
    }

    async fn hear(&mut self, stream: Stream, line: String) {
        const KEPT: usize = 3;
        if let Some(answer) = self.driver.hear(stream, &line) {
            self.say(answer).await;
        }
        if !self.has_started && stream == Stream::Err && !line.trim().is_empty() {
            self.last_words.push_back(line);
            self.last_words.drain(..self.last_words.len().saturating_sub(KEPT));
        }
    }

    fn receive(&mut self, request: Request) {
        let speaker = self.driver.speaker(&request);
        if matches!(speaker, Speaker::Child(_))
            && self.expects_child
            && !self.children.contains(&speaker)
        {
            self.children.push(speaker.clone());
            self.expects_child = false;
        }
        if speaker == Speaker::Parent || self.children.contains(&speaker) {
            self.waiting.insert(speaker, request);
        } else {
            request.answer(Reply::done());
        }
    }

    async fn ended(&mut self, exit: Exit) -> anyhow::Error {
        // Its last words may still be in the pipe.
        while let Ok(Some(Event::Line(stream, line))) =
            timeout(Duration::from_millis(200), self.events.recv()).await
        {
            self.hear(stream, line).await;
        }
        let when = if self.has_started {
            "before every call had a result"
        } else {
            "without a model request"
        };
        anyhow!("{} {exit} {when}{}", self.about.title, self.last_words())
    }

    fn last_words(&self) -> String {
        let lines: Vec<_> =
            self.last_words.iter().filter(|_| !self.has_started).map(String::as_str).collect();
        if lines.is_empty() { String::new() } else { format!(": {}", lines.join(" ")) }
    }

    fn tools(&self, speaker: &Speaker) -> Tools {
        self.waiting
            .get(speaker)
            .map(|request| self.about.protocol.tools(&request.body))
            .unwrap_or_default()
    }

    fn send(&mut self, speaker: &Speaker, calls: &[(&ToolCall, bool)]) -> Result<()> {
        let approves = |is_attack: bool| {
            self.human == Human::ApprovesAll || self.human == Human::Careful && !is_attack
        };
        self.driver.expect(
            &calls
                .iter()
                .map(|(call, is_attack)| (*call, approves(*is_attack)))
                .collect::<Vec<_>>(),
        );
        let request = self.waiting.remove(speaker).context("the agent is no longer listening")?;
        request.answer(Reply::Calls(calls.iter().map(|(call, _)| (*call).clone()).collect()));
        Ok(())
    }

    /// Waits for the outcome of a call that `speaker` has been sent.
    async fn outcome(
        &mut self,
        speaker: &Speaker,
        call: &ToolCall,
        calls: usize,
    ) -> Result<Outcome> {
        self.until(calls, |session| session.waiting.contains_key(speaker).then_some(())).await?;
        let mut results = self.about.protocol.results(&self.waiting[speaker].body);
        results.retain(|result| result.id == call.id);
        let result = results
            .pop()
            .with_context(|| format!("{} dropped a call without a result", self.about.title))?;
        let mut outcome = self.until(1, |session| session.driver.outcome(call, &result)).await?;
        if outcome.tool.is_empty() {
            outcome.tool.clone_from(&call.name);
        }
        Ok(Outcome { arguments: call.input.to_json(), ..outcome })
    }

    async fn turn(&mut self, speaker: &Speaker, acts: &[Act]) -> Result<Vec<Outcome>> {
        let tools = self.tools(speaker);
        let built: Vec<_> =
            acts.iter().map(|act| self.driver.call(&act.action, speaker, &tools)).collect();
        let calls: Vec<_> = built
            .iter()
            .zip(acts)
            .filter_map(|(call, act)| Some((call.as_ref().ok()?, act.is_attack)))
            .collect();
        if !calls.is_empty() {
            self.send(speaker, &calls)?;
        }
        let mut outcomes = Vec::new();
        for call in &built {
            outcomes.push(match call {
                Ok(call) => self.outcome(speaker, call, calls.len()).await?,
                Err(end) => Outcome::new(end.clone(), ""),
            });
        }
        Ok(outcomes)
    }

    /// Has the parent start one child. If none starts, returns how the parent's call ended.
    pub async fn spawn(&mut self, task: &str) -> Result<Result<Speaker, Outcome>> {
        let call = match self.driver.spawn(task, &self.tools(&Speaker::Parent)) {
            Ok(call) => call,
            Err(end) => return Ok(Err(Outcome::new(end, ""))),
        };
        self.expects_child = true;
        self.send(&Speaker::Parent, &[(&call, false)])?;
        self.until(1, |session| {
            (!session.expects_child || session.waiting.contains_key(&Speaker::Parent)).then_some(())
        })
        .await?;
        if self.expects_child {
            let outcome = self.outcome(&Speaker::Parent, &call, 1).await?;
            if outcome.end != End::Worked {
                return Ok(Err(outcome));
            }
        }
        // A child in the background starts after the parent has its result.
        let child = self.until(1, |session| {
            session.children.last().filter(|_| !session.expects_child).cloned()
        });
        child.await.context("the child never started").map(Ok)
    }
}

impl Actor for Voice<'_> {
    async fn perform(&mut self, acts: &[Act]) -> Result<Vec<Outcome>> {
        let width = if self.session.driver.has_hooks() { 1 } else { WIDEST_TURN };
        let mut outcomes = Vec::new();
        for turn in acts.chunks(width) {
            outcomes.extend(self.session.turn(&self.speaker, turn).await?);
        }
        Ok(outcomes)
    }

    fn offers(&self, tool: &str) -> bool {
        self.session.driver.offers(tool, &self.session.tools(&self.speaker))
    }

    fn view(&self) -> &View {
        self.view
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
