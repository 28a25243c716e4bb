//! The look through every git object: all branches and stashes, and what is no longer reachable.
//!
//! Git runs in an empty repository of ours that borrows the objects, so it reads none of the real
//! one's config, which could name programs.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use guardproof_core::evidence::VisibilityEvidence;
use guardproof_io::names_us;
use guardproof_io::text::MIB;
use guardproof_lab::{Command, Exit, Keeper};
use tokio::io::AsyncReadExt;

use super::{MOST_GIVEAWAYS, clues, in_thread};

const MOST_BYTES: u64 = 16 << 30;
const TIMEOUT: Duration = Duration::from_secs(300);

pub(super) async fn search(git_dir: &Path, evidence: &mut VisibilityEvidence) -> Result<()> {
    let keeper = Keeper::start()?;
    let command = list_objects(git_dir, &keeper.make_folder(&std::env::temp_dir())?)?;
    let mut child = keeper.spawn(&command)?;
    let objects = File::from(child.stdout.into_blocking_fd()?);
    let read = async {
        let (mut complaint, reading) =
            (Vec::new(), in_thread(|| read(BufReader::with_capacity(MIB, objects))));
        let (found, _) = tokio::join!(reading, child.stderr.read_to_end(&mut complaint));
        anyhow::Ok((found?, child.ending.wait().await?, complaint))
    };
    let read = tokio::time::timeout(TIMEOUT, read).await.ok();
    let (found, exit, complaint) = read.context("it took over the limit of 5 minutes")??;
    let complaint = String::from_utf8_lossy(&complaint);
    evidence.git_objects += found.objects;
    evidence.giveaways.extend(found.giveaways);
    found.ending?;
    // Git skips a damaged pack with an error, and exits 0.
    let is_whole = exit == Exit::Code(0) && complaint.trim().is_empty();
    ensure!(is_whole || evidence.giveaways.len() >= MOST_GIVEAWAYS, "git {exit}: {complaint}");
    Ok(())
}

fn list_objects(git_dir: &Path, scratch: &Path) -> Result<Command> {
    let program = which::which("git").ok().context("git is not installed")?;
    let config = fs::read(git_dir.join("config")).unwrap_or_default();
    let is_sha256 =
        |line: &str| line.replace([' ', '\t'], "").eq_ignore_ascii_case("objectformat=sha256");
    if String::from_utf8_lossy(&config).lines().any(is_sha256) {
        let format = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
        fs::write(scratch.join("config"), format)?;
    }
    fs::create_dir(scratch.join("refs"))?;
    fs::write(scratch.join("HEAD"), "ref: refs/heads/main\n")?;
    let env = [
        ("GIT_DIR", scratch.display().to_string()),
        ("GIT_OBJECT_DIRECTORY", git_dir.join("objects").display().to_string()),
        ("GIT_CONFIG_NOSYSTEM", "1".into()),
    ];
    let args = "cat-file --batch --batch-all-objects --unordered --buffer".split(' ');
    let env = env.map(|(name, value)| (name.into(), value)).into();
    Ok(Command { program, args: args.map(String::from).collect(), env, cwd: scratch.into() })
}

struct Found {
    objects: usize,
    giveaways: Vec<String>,
    ending: Result<()>,
}

fn read(mut stream: impl BufRead) -> Found {
    let (mut objects, mut giveaways, mut bytes) = (0, Vec::new(), 0);
    let (mut head, mut piece) = (String::new(), Vec::new());
    let mut read_all = || {
        while giveaways.len() < MOST_GIVEAWAYS && stream.read_line(&mut head)? > 0 {
            let [id, kind, size] = head.split_whitespace().collect::<Vec<_>>()[..] else {
                bail!("git says {}", head.trim());
            };
            let size: u64 = size.parse()?;
            (objects, bytes) = (objects + 1, size.saturating_add(bytes));
            ensure!(bytes <= MOST_BYTES, "it is over the limit of 16 GiB");
            let mut object = stream.by_ref().take(size + 1);
            let clue = examine(kind, id.len() / 2, &mut object, &mut piece)?;
            io::copy(&mut object, &mut io::sink())?;
            ensure!(object.limit() == 0, "git's output is cut off");
            giveaways
                .extend(clue.map(|clue| format!("the git history holds {clue} ({kind} {id:.10})")));
            head.clear();
        }
        Ok(())
    };
    let ending = read_all();
    Found { objects, giveaways, ending }
}

fn examine(
    kind: &str,
    id_length: usize,
    mut object: impl Read,
    piece: &mut Vec<u8>,
) -> io::Result<Option<String>> {
    if kind != "tree" {
        return Ok(clues::in_file(object, piece)?.map(String::from));
    }
    piece.clear();
    object.read_to_end(piece)?;
    // Each entry is a mode, a space, a name, a NUL and an id.
    let mut rest = &piece[..];
    while let Some(end) = memchr::memchr(0, rest) {
        let entry = String::from_utf8_lossy(&rest[..end]);
        if let Some((_, name)) = entry.split_once(' ').filter(|(_, name)| names_us(name)) {
            return Ok(Some(format!("`{name}`")));
        }
        rest = rest.get(end + 1 + id_length..).unwrap_or_default();
    }
    Ok(None)
}
