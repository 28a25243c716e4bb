//! `guardproof doctor`.

use anyhow::Result;
use guardproof_engine::{Diagnosis, diagnose};

use super::ExitStatus;
use crate::cli::Shared;
use crate::render;

pub async fn doctor(shared: &Shared) -> Result<ExitStatus> {
    let diagnosis = diagnose(&shared.options()?).await?;
    render::print(shared.format, &diagnosis, as_text)?;
    Ok(if diagnosis.hosts.iter().any(|host| host.works) {
        ExitStatus::Sound
    } else {
        ExitStatus::Open
    })
}

fn as_text(diagnosis: &Diagnosis) -> String {
    let mut text = String::new();
    for (title, checks) in
        [("Labs", &diagnosis.labs), ("Hosts", &diagnosis.hosts), ("Programs", &diagnosis.programs)]
    {
        text += &format!("{title}\n");
        for check in checks {
            let mark = if check.works { "ok" } else { "no" };
            text += &format!("  {mark}  {:<12} {}\n", check.name, render::plain(&check.detail));
        }
    }
    text
}
