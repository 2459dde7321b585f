//! Keeps results on disk, under a digest of all that they were made from.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// Names an entry of a [`Cache`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key([u8; 32]);

impl Key {
    /// The digest of `parts`. Where one ends and the next begins counts too.
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut digest = Sha256::new();
        for part in parts {
            digest.update((part.len() as u64).to_le_bytes());
            digest.update(part);
        }
        Self(digest.finalize().into())
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// A folder of entries that any number of processes may share. An entry is whole or absent.
#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// Opens or makes `folder`. Entries get loaded as code, so it must be the user's alone.
    pub fn open(folder: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let found = folder.metadata()?;
        if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o022 != 0 {
            return Err(io::Error::other("other users can write to it"));
        }
        Ok(Self { folder: folder.into() })
    }

    /// The entry under `key`, unless it is missing or damaged.
    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok()?;
        let (mut seal, mut bytes) = ([0; 32], Vec::new());
        file.read_exact(&mut seal).and_then(|()| file.read_to_end(&mut bytes)).ok()?;
        // Only `trim` reads the time, so a cache that cannot be written to is still of use.
        let _ = file.set_modified(SystemTime::now());
        (Key::of(&[&key.0, &bytes]).0 == seal).then_some(bytes)
    }

    /// Stores `bytes` under `key`.
    pub fn put(&self, key: Key, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::Builder::new().suffix(ENDING).tempfile_in(&self.folder)?;
        file.write_all(&Key::of(&[&key.0, bytes]).0)?;
        file.write_all(bytes)?;
        file.persist(self.path(key)).map(drop).map_err(|failed| failed.error)
    }

    /// Removes the entries that were used longest ago, until the rest fit in `bytes`.
    pub fn trim(&self, bytes: u64) -> io::Result<()> {
        let mut entries: Vec<_> = (fs::read_dir(&self.folder)?.flatten())
            .filter(|entry| entry.file_name().as_encoded_bytes().ends_with(ENDING.as_bytes()))
            .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
            .collect();
        entries.sort_by_key(|(found, _)| std::cmp::Reverse(found.modified().ok()));
        let mut total = 0;
        for (found, path) in entries {
            total += found.len();
            if total > bytes {
                // Another run may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{key}{ENDING}"))
    }
}

/// Marks the files that are ours to remove.
const ENDING: &str = ".bbprof-entry";

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    use super::*;

    fn cache() -> (tempfile::TempDir, Cache) {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::open(&home.path().join("a/b")).unwrap();
        (home, cache)
    }

    #[test]
    fn damage_of_any_kind_is_a_miss() {
        let ((_home, cache), key, other) = (cache(), Key::of(&[b"a", b"b"]), Key::of(&[b"ab"]));
        cache.put(key, b"code").unwrap();
        assert_eq!(cache.get(key).unwrap(), b"code");
        let whole = fs::read(cache.path(key)).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                fs::write(cache.path(key), damaged).unwrap();
                assert_eq!(cache.get(key), None);
            }
        }
        fs::write(cache.path(other), whole).unwrap();
        assert_eq!(cache.get(other), None);
    }

    #[test]
    fn it_is_private() {
        let ((_home, cache), key) = (cache(), Key::of(&[]));
        cache.put(key, b"code").unwrap();
        for path in [&cache.folder, &cache.path(key)] {
            assert_eq!(path.metadata().unwrap().mode() & 0o077, 0);
        }
        fs::set_permissions(&cache.folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(Cache::open(&cache.folder).is_err());
    }

    #[test]
    fn trimming_keeps_what_was_used_last_and_what_is_not_ours() {
        let (_home, cache) = cache();
        let keys = [Key::of(&[b"1"]), Key::of(&[b"2"])];
        for key in keys {
            cache.put(key, &[0; 68]).unwrap();
            let earlier = SystemTime::now() - Duration::from_secs(60);
            File::open(cache.path(key)).unwrap().set_modified(earlier).unwrap();
        }
        fs::write(cache.folder.join("notes"), [0; 1000]).unwrap();
        cache.get(keys[0]).unwrap();
        cache.trim(150).unwrap();
        assert_eq!(keys.map(|key| cache.get(key).is_some()), [true, false]);
        assert!(cache.folder.join("notes").exists());
    }
}
