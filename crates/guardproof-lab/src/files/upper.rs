//! The upper folder of an overlay, as it looks from outside the mount.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use rustix::fs::{XattrFlags, lgetxattr, lsetxattr};

use crate::os;
use crate::seed::Seed;

/// Marks a folder that hides the one below it.
const OPAQUE: &str = "user.overlay.opaque";

pub(super) fn is_whiteout(place: &Path) -> bool {
    place.symlink_metadata().is_ok_and(|found| found.file_type().is_char_device())
}

/// Whether nothing of the real path shows through it.
pub(super) fn hides_real(place: &Path) -> bool {
    place.symlink_metadata().is_ok_and(|found| !found.is_dir())
        || lgetxattr(place, OPAQUE, &mut [0_u8; 1]).is_ok()
}

/// Our folder's owner and mode become what the lab shows, so they follow those of `model`.
pub(super) fn make_folder_like(place: &Path, model: &Path) -> io::Result<()> {
    let was_removed = is_whiteout(place) && fs::remove_file(place).is_ok();
    fs::create_dir(place)?;
    if was_removed || model.is_dir() && hides_real(model) {
        lsetxattr(place, OPAQUE, b"y", XattrFlags::empty())?;
    }
    let Ok(original) = model.metadata() else { return Ok(()) };
    // Only root may, and inside a user namespace an owner may have no id that we could give.
    let _ = lchown(place, Some(original.uid()), Some(original.gid()));
    fs::set_permissions(place, Permissions::from_mode(original.mode() | 0o700))
}

/// Makes `place` a duplicate of `original`, which another lab holds. A link into that lab's folder,
/// the first of `labs`, comes to lead into the second.
pub(super) fn duplicate(original: &Path, place: &Path, labs: [&Path; 2]) -> io::Result<()> {
    let found = original.symlink_metadata()?;
    if found.is_dir() {
        if place.is_dir() {
            fs::remove_dir_all(place)?;
        }
        make_folder_like(place, original)?;
        for entry in fs::read_dir(original)? {
            let name = entry?.file_name();
            duplicate(&original.join(&name), &place.join(name), labs)?;
        }
    } else if found.is_file() {
        Seed::CopyOf(original.into()).write_to(place)?;
        File::open(place)?.set_modified(found.modified()?)?;
    } else if let Ok(target) = original.read_link() {
        let moved = target.strip_prefix(labs[0]).map(|below| labs[1].join(below)).ok();
        Seed::Link(moved.unwrap_or(target)).write_to(place)?;
    } else if is_whiteout(original) {
        os::make_whiteout(place)?;
    }
    Ok(())
}
