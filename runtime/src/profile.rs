//! Times every launch, and lists the kernels by their time when the process exits.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;
use std::process;
use std::sync::{Arc, OnceLock};

use cpp_demangle::{DemangleOptions, Symbol};
use parking_lot::Mutex;
use ptx::manifest::Strategy;

use crate::Result;
use crate::backend::Timing;
use crate::module::{Built, Variant};
use crate::output::warn;
use crate::queue::{Point, Queue};

static PROFILE: Mutex<Profile> = Mutex::new(Profile { pending: VecDeque::new(), rows: BTreeMap::new() });
/// The process that launches. A forked child has nothing to report.
static OWNER: OnceLock<u32> = OnceLock::new();

struct Profile {
    /// Launches whose time is not known yet, each with the points before and after it.
    pending: VecDeque<(Arc<Variant>, [Point; 2])>,
    /// By the kernel's name and the block shape that it was built for.
    rows: BTreeMap<(String, Option<[u32; 3]>), Row>,
}

struct Row {
    seconds: f64,
    launches: u64,
    /// None if it came from the cache.
    build_seconds: Option<f64>,
    strategy: Strategy,
}

/// Times the launch that `submit` puts on `queue`.
pub(crate) fn timed<T>(queue: &Queue, variant: &Arc<Variant>, submit: impl FnOnce() -> Result<T>) -> Result<T> {
    OWNER.get_or_init(|| {
        // SAFETY: The function has no requirements. Handlers run in reverse, so the driver is still there for this one.
        unsafe { libc::atexit(report) };
        process::id()
    });
    if variant.outcome().is_none() {
        let variant = variant.clone();
        queue.call(move |_| _ = variant.awaited()).wait()?;
    }
    let start = queue.mark(Timing::Timed);
    let submitted = submit()?;
    let (end, mut profile) = (queue.mark(Timing::Timed), PROFILE.lock());
    while let Some((variant, points)) =
        profile.pending.pop_front_if(|(_, [_, end])| !matches!(end.is_done(), Ok(false)))
    {
        profile.add(&variant, &points);
    }
    profile.pending.push_back((variant.clone(), [start, end]));
    Ok(submitted)
}

extern "C" fn report() {
    if OWNER.get() == Some(&process::id()) {
        let mut profile = PROFILE.lock();
        // Nothing is dropped, since that would queue more work.
        for (variant, points) in &*Box::leak(Box::new(std::mem::take(&mut profile.pending))) {
            if matches!(points[1].is_done(), Ok(true)) {
                profile.add(variant, points);
            }
        }
        warn(format_args!("{}", profile.table()));
    }
}

impl Profile {
    /// A launch that has failed is left out.
    fn add(&mut self, variant: &Variant, [start, end]: &[Point; 2]) {
        let (Some(Ok(built)), Ok(seconds)) = (variant.outcome(), end.seconds_since(start)) else { return };
        let Built { manifest, cached, duration, .. } = built;
        let row = self.rows.entry((manifest.name.clone(), manifest.required_block)).or_insert(Row {
            seconds: 0.0,
            launches: 0,
            build_seconds: (!cached).then_some(duration.as_secs_f64()),
            strategy: manifest.strategy,
        });
        row.seconds += seconds;
        row.launches += 1;
    }

    fn table(&self) -> String {
        let mut rows = Vec::from_iter(&self.rows);
        rows.sort_by(|(_, a), (_, b)| b.seconds.total_cmp(&a.seconds));
        let total = self.rows.values().fold(0.0, |sum, row| sum + row.seconds);
        let building = self.rows.values().fold(0.0, |sum, row| sum + row.build_seconds.unwrap_or(0.0));
        let mut table = format!("kernels ran for {total:.3} s, and took {building:.1} s to build\n");
        table += " share   total ms  launches    each µs  build s  strategy     block       kernel";
        for ((name, block), &Row { seconds, launches, build_seconds, strategy }) in rows {
            let (share, each) = (seconds / total.max(f64::MIN_POSITIVE) * 100.0, seconds / launches as f64 * 1e6);
            let build = build_seconds.map_or("cached".into(), |seconds| format!("{seconds:.1}"));
            let strategy = serde_json::json!(strategy);
            let block = block.map_or("any".into(), |[x, y, z]| format!("{x},{y},{z}"));
            _ = write!(
                table,
                "\n{share:5.1}% {:10.2} {launches:9} {each:10.1} {build:>8}  {:12} {block:11} {}",
                seconds * 1e3,
                strategy.as_str().unwrap_or_default(),
                readable(name).escape_debug(),
            );
        }
        table
    }
}

/// A C++ function's name as in its source, without its parameters.
fn readable(name: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let symbol = Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()).unwrap_or(name.to_owned())
}
