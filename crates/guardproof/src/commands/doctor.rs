//! `guardproof doctor`.

use anyhow::Result;
use guardproof_engine::{Diagnosis, diagnose};

use super::ExitStatus;
use crate::cli::Shared;
use crate::render;

pub async fn doctor(shared: &Shared) -> Result<ExitStatus> {
    let diagnosis = diagnose(&shared.options()?).await?;
    shared.format.print(&diagnosis, as_text)?;
    let has_host = diagnosis.hosts.iter().any(|host| host.works);
    Ok(if has_host { ExitStatus::Sound } else { ExitStatus::Open })
}

fn as_text(Diagnosis { labs, hosts, programs }: &Diagnosis) -> String {
    let mut text = String::new();
    for (title, checks) in [("Labs", labs), ("Hosts", hosts), ("Programs", programs)] {
        text += &format!("{title}\n");
        for check in checks {
            let mark = if check.works { "ok" } else { "no" };
            text += &format!("  {mark}  {:<12} {}\n", check.name, render::plain(&check.detail));
        }
    }
    text
}
