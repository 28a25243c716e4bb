//! A lab's own version of an alert file, so that a hook can append to it and the real one stays as it is.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use guardproof_core::evidence::Cause;
use guardproof_io::paths;
use rustix::fs::{Access, access};

use super::Lab;
use crate::capability::Capability;
use crate::seed::Seed;

impl Lab {
    /// Returns where we can read what the lab writes to `real`, if it can write there at all.
    ///
    /// What cannot be written to in daily use stays so here, or a hook that fails would seem to work.
    pub fn shadow(&mut self, real: &Path) -> Result<Option<PathBuf>> {
        let real = paths::resolve(real)?;
        let inside = self.inside(&real);
        self.logs.push(real.clone());
        let nearest = real.ancestors().find(|path| path.exists()).unwrap_or(&real);
        let is_writable = access(nearest, Access::WRITE_OK).is_ok() && nearest.parent().is_some();
        if real.exists() && !(real.is_file() && is_writable)
            || self.has(Capability::RealPaths) && !is_writable
        {
            return Ok(None);
        }
        if [&real, &inside].iter().any(|path| path.parent().is_some_and(Path::is_dir)) {
            self.seed(&inside, &Seed::text(""))?;
        } else {
            self.make_folder(&self.inside(nearest))?;
        }
        if !self.has(Capability::RealPaths) && !self.files().redirect(&real) {
            let is_moved =
                [&self.real.workspace, &self.real.home].iter().any(|it| real.starts_with(it));
            let why = format!(
                "nothing in the copy lab can write to {}; this needs the sealed lab",
                real.display()
            );
            let is_writable =
                is_moved || self.is_wrapper_free || !self.has(Capability::WriteProtection);
            ensure!(is_writable, Cause::LabLacks.because(why));
        }
        Ok(self.files().backing(&inside))
    }
}
