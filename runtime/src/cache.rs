//! Device binaries on disk, and notes on what a driver can do.
//!
//! An entry is one file, named by its key: a digest of the key and the contents, then the contents. It appears by a
//! rename, so other processes see all of it or none. Whatever else happens to it, the digest no longer matches, and it
//! is made again. No lock is ever held.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};

use crate::Result;
use crate::environment::{self, variables};
use crate::output::warn;

const DEFAULT_MIB: u64 = 1024;
const UNFINISHED_PREFIX: &str = ".ptx2spv-";
/// An unfinished file of this age was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// A SHA-256 digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Digest([u8; 32]);

impl Digest {
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update(part.len().to_le_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Enough to tell files apart.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

/// What an entry holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Binary,
    /// A translation, the outcome of a device's probes, or that a build has failed.
    Note,
}

impl Kind {
    fn suffix(self) -> &'static str {
        match self {
            Self::Binary => ".bin",
            Self::Note => ".note",
        }
    }
}

/// A folder of device binaries, private to the user. When it is full, the entries that were used longest ago go.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
    /// The bytes that this process may add before it measures the folder again.
    allowance: Arc<Mutex<u64>>,
}

/// How full a [`Cache`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheUsage {
    /// The number of binaries.
    pub entries: usize,
    /// The size of all that counts against the limit: also translations, and notes on the drivers.
    pub bytes: u64,
}

struct Entry {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
    /// None while it is being written.
    kind: Option<Kind>,
}

impl Cache {
    /// A cache of at most `limit` bytes. The folder is made when there is something to put in it.
    pub fn new(folder: impl Into<PathBuf>, limit: u64) -> Self {
        Self { folder: folder.into(), limit, allowance: Arc::default() }
    }

    /// The user's cache: in [`variables::CACHE_DIR`], else `$XDG_CACHE_HOME/ptx2spv`, else `~/.cache/ptx2spv`.
    pub fn from_env() -> Result<Option<Self>> {
        let mib = environment::parsed(variables::CACHE_MIB, "a whole number of MiB", |text| text.parse::<u64>().ok())?;
        let shared = environment::path("XDG_CACHE_HOME").filter(|path| path.is_absolute());
        let shared = shared.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let folder = environment::path(variables::CACHE_DIR).or_else(|| Some(shared?.join("ptx2spv")));
        Ok(folder.map(|folder| Self::new(folder, mib.unwrap_or(DEFAULT_MIB).saturating_mul(1 << 20))))
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The most bytes that it holds.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// How full it is.
    pub fn usage(&self) -> io::Result<CacheUsage> {
        Ok(usage(&self.entries()?))
    }

    /// Removes every entry, and no other file. Returns what there was.
    pub fn clear(&self) -> io::Result<CacheUsage> {
        let entries = self.entries()?;
        entries.iter().try_for_each(|entry| remove(&entry.path))?;
        Ok(usage(&entries))
    }

    /// Makes the folder if need be.
    ///
    /// # Errors
    /// If that fails, or another user could put code in it.
    pub fn prepare(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        require_private(&fs::metadata(&self.folder)?)
    }

    pub(crate) fn contains(&self, kind: Kind, key: &Digest) -> bool {
        self.path(kind, key).exists()
    }

    pub(crate) fn load(&self, kind: Kind, key: &Digest) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(kind, key)).ok()?;
        file.metadata().and_then(|metadata| require_private(&metadata)).ok()?;
        let (mut digest, mut contents) = ([0; 32], Vec::new());
        file.read_exact(&mut digest).and_then(|()| (&file).take(self.limit).read_to_end(&mut contents)).ok()?;
        // A read-only cache is still worth reading.
        _ = file.set_modified(SystemTime::now());
        (Digest(digest) == Digest::of(&[&key.0, &contents])).then_some(contents)
    }

    /// Stores an entry, or says once that the cache cannot be used.
    pub(crate) fn keep(&self, kind: Kind, key: &Digest, contents: &[u8]) {
        static WARNED: Once = Once::new();
        if let Err(error) = self.store(kind, key, contents) {
            WARNED.call_once(|| warn(format_args!("cannot use the cache in {}: {error}", self.folder.display())));
        }
    }

    fn store(&self, kind: Kind, key: &Digest, contents: &[u8]) -> io::Result<()> {
        let digest = Digest::of(&[&key.0, contents]);
        let bytes = (digest.0.len() + contents.len()) as u64;
        if contents.is_empty() || bytes > self.limit {
            return Ok(());
        }
        self.prepare()?;
        self.make_room(bytes)?;
        let mut file = tempfile::Builder::new().prefix(UNFINISHED_PREFIX).tempfile_in(&self.folder)?;
        file.write_all(&digest.0)?;
        file.write_all(contents)?;
        file.persist(self.path(kind, key))?;
        Ok(())
    }

    fn path(&self, kind: Kind, key: &Digest) -> PathBuf {
        self.folder.join(hex::encode(key.0) + kind.suffix())
    }

    /// Frees a sixteenth of the limit at a time, so that the folder is not listed for every entry.
    fn make_room(&self, bytes: u64) -> io::Result<()> {
        let mut allowance = self.allowance.lock();
        if *allowance < bytes {
            let room = bytes.max(self.limit / 16);
            let mut entries = self.entries()?;
            entries.sort_by_key(|entry| entry.used);
            let mut total = usage(&entries).bytes;
            for entry in entries {
                if entry.kind.is_some() && total > self.limit - room {
                    remove(&entry.path)?;
                    total -= entry.bytes;
                } else if entry.kind.is_none() && entry.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                    remove(&entry.path)?;
                }
            }
            *allowance = room;
        }
        *allowance -= bytes;
        Ok(())
    }

    fn entries(&self) -> io::Result<Vec<Entry>> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        // Another process may remove a file at any time.
        let entries = listing.flatten().filter_map(|file| {
            let name = file.file_name().into_string().ok()?;
            let kind = [Kind::Binary, Kind::Note].into_iter().find(|kind| {
                name.strip_suffix(kind.suffix()).is_some_and(|key| hex::decode_to_slice(key, &mut [0; 32]).is_ok())
            });
            let metadata = file.metadata().ok().filter(|_| kind.is_some() || name.starts_with(UNFINISHED_PREFIX))?;
            Some(Entry { path: file.path(), bytes: metadata.len(), used: metadata.modified().ok()?, kind })
        });
        Ok(entries.collect())
    }
}

fn usage(entries: &[Entry]) -> CacheUsage {
    CacheUsage {
        entries: entries.iter().filter(|entry| entry.kind == Some(Kind::Binary)).count(),
        bytes: entries.iter().filter(|entry| entry.kind.is_some()).map(|entry| entry.bytes).sum(),
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// A binary for a CPU device runs inside this process, so nobody else may be able to supply one.
fn require_private(metadata: &fs::Metadata) -> io::Result<()> {
    if metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o002 == 0 {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::PermissionDenied, "it belongs to another user, or all users may write to it"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::Kind::Binary;
    use super::*;

    fn key(number: u32) -> Digest {
        Digest::of(&[&number.to_le_bytes()])
    }

    fn cache(limit: u64) -> (tempfile::TempDir, Cache) {
        let parent = tempfile::tempdir().unwrap();
        let cache = Cache::new(parent.path().join("a/cache"), limit);
        (parent, cache)
    }

    fn age(path: &Path, seconds: u64) {
        File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(seconds)).unwrap();
    }

    #[test]
    fn keeps_binaries_where_only_the_user_can_read_them() {
        let (_parent, cache) = cache(1000);
        assert_eq!(cache.load(Binary, &key(1)), None);
        cache.store(Binary, &key(1), b"one").unwrap();
        assert_eq!(cache.load(Binary, &key(1)).unwrap(), b"one");
        assert_eq!(fs::metadata(cache.folder()).unwrap().mode() & 0o777, 0o700);
        assert_eq!(fs::metadata(cache.path(Binary, &key(1))).unwrap().mode() & 0o777, 0o600);
    }

    #[test]
    fn any_damage_is_a_miss() {
        let (_parent, cache) = cache(1000);
        cache.store(Binary, &key(1), b"the binary").unwrap();
        let path = cache.path(Binary, &key(1));
        let sound = fs::read(&path).unwrap();
        for at in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[at] ^= 1;
            for damaged in [&sound[..at], &flipped] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.load(Binary, &key(1)), None);
            }
        }
        fs::write(&path, sound).unwrap();
        fs::rename(&path, cache.path(Binary, &key(2))).unwrap();
        assert_eq!(cache.load(Binary, &key(2)), None);
    }

    #[test]
    fn drops_what_was_used_longest_ago() {
        let (_parent, cache) = cache(3 * 132);
        for number in 0..3 {
            cache.store(Binary, &key(number), &[0; 100]).unwrap();
            age(&cache.path(Binary, &key(number)), 100 - u64::from(number));
        }
        cache.load(Binary, &key(0)).unwrap();
        cache.store(Binary, &key(3), &[0; 100]).unwrap();
        cache.store(Binary, &key(4), &[0; 1000]).unwrap();
        assert_eq!(
            [0, 1, 2, 3, 4].map(|number| cache.contains(Binary, &key(number))),
            [true, false, true, true, false]
        );
    }

    #[test]
    fn removes_abandoned_files_and_spares_strangers() {
        let (_parent, cache) = cache(1000);
        cache.prepare().unwrap();
        let files = [".ptx2spv-dead", ".ptx2spv-live", "weights.bin"].map(|name| cache.folder().join(name));
        files.iter().for_each(|path| fs::write(path, "x").unwrap());
        age(&files[0], 3600);
        cache.store(Binary, &key(1), b"one").unwrap();
        assert_eq!(files.each_ref().map(|path| path.exists()), [false, true, true]);
        assert_eq!(cache.clear().unwrap(), CacheUsage { entries: 1, bytes: 35 });
        assert_eq!(files.map(|path| path.exists()), [false, false, true]);
    }

    #[test]
    fn notes_take_room_and_are_no_binaries() {
        let (_parent, cache) = cache(1000);
        cache.store(Kind::Note, &key(1), b"one").unwrap();
        assert_eq!(cache.usage().unwrap(), CacheUsage { entries: 0, bytes: 35 });
    }

    #[test]
    fn refuses_what_others_could_write() {
        let (_parent, cache) = cache(1000);
        cache.store(Binary, &key(1), b"one").unwrap();
        fs::set_permissions(cache.path(Binary, &key(1)), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(cache.load(Binary, &key(1)), None);
        fs::set_permissions(cache.folder(), fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(cache.store(Binary, &key(2), b"two").unwrap_err().kind(), io::ErrorKind::PermissionDenied);
    }

    #[test]
    fn racing_writers_never_show_half_an_entry() {
        let (_parent, shared) = cache(40_000);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                let cache = Cache::new(shared.folder(), shared.limit());
                scope.spawn(move || {
                    for number in (0..20).cycle().take(100) {
                        cache.store(Binary, &key(number), &[number as u8; 4000]).unwrap();
                        let found = fs::read(cache.path(Binary, &key(number))).unwrap_or(vec![0; 4032]);
                        assert_eq!(found.len(), 4032);
                    }
                });
            }
        });
        shared.store(Binary, &key(99), b"last").unwrap();
        assert!(shared.usage().unwrap().bytes <= shared.limit());
    }
}
