//! Gets a kernel through the driver's compiler, in a safer form if that crashes, rejects it or does not finish.

mod background;
mod job;
mod returns;

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use ptx::{Capabilities, Quirks, Target};

pub(crate) use self::background::in_background;
use self::job::Job;
pub(crate) use self::job::{Compiled, cache_key};
use crate::cache::{Digest, Kind};
use crate::code::{ModuleCode, Translated};
use crate::output::warn;
use crate::{Code, Context, Error, Result};

const FIRST_NOTICE: Duration = Duration::from_secs(4);
const LATER_NOTICES: Duration = Duration::from_secs(30);

/// A way to translate and build a kernel. All give the same results.
struct Form {
    /// The capabilities that it may use, where the target has them.
    allowed: Capabilities,
    /// What it works around, beside the target's own quirks.
    quirks: Quirks,
    optimise: bool,
    description: &'static str,
}

impl Form {
    fn translate(&self, module: &ModuleCode, name: &str, options: &ptx::Options) -> Result<Translated> {
        let target = options.target.without(!self.allowed).with_quirks(options.target.quirks | self.quirks);
        let mut translated = module.translate(name, ptx::Options { target, ..options.clone() })?;
        if !self.optimise {
            let merged = returns::merge_returns(translated.code.parts().0);
            translated.code = Code::Spirv(merged.ok_or(Error::Invalid("the translation cannot be read"))?).into();
        }
        Ok(translated)
    }
}

const NO_SUBGROUPS: Capabilities = Capabilities::all().difference(Capabilities::SUBGROUPS_32);
const PORTABLE: Capabilities = Target::PORTABLE.capabilities.union(Capabilities::SYSTEM_SCOPE);

/// From the fastest to the one that asks least of a compiler.
const FORMS: [Form; 4] = [
    Form { allowed: Capabilities::all(), quirks: Quirks::empty(), optimise: true, description: "as it is" },
    Form { allowed: NO_SUBGROUPS, quirks: Quirks::empty(), optimise: true, description: "without subgroups" },
    Form {
        allowed: NO_SUBGROUPS,
        quirks: Quirks::empty(),
        optimise: false,
        description: "without the driver's optimiser",
    },
    Form { allowed: PORTABLE, quirks: Quirks::all(), optimise: false, description: "as portable, unoptimised code" },
];

/// Builds the first form of a kernel that the compiler can cope with. `as_it_is` spares the first translation.
pub(crate) fn compile(
    module: &ModuleCode,
    name: &str,
    options: &ptx::Options,
    mut as_it_is: Option<Translated>,
) -> Result<Compiled> {
    let context = &module.context;
    let (mut tried, mut failures) = (Vec::new(), Vec::<Failure>::new());
    let forms = if module.is_ptx() { &FORMS[..] } else { &FORMS[..1] };
    for (index, form) in forms.iter().enumerate() {
        let translated = match as_it_is.take().map_or_else(|| form.translate(module, name, options), Ok) {
            Err(_) if !failures.is_empty() => continue,
            translated => translated?,
        };
        let job = Job::new(module, translated, form.optimise);
        if tried.contains(&job.key) {
            continue;
        }
        // The last form is always tried, so that an error has a cause to tell of.
        if index + 1 < forms.len() && is_known_to_fail(context, &job.key) {
            context.log(format_args!("{} is known not to build {}", brief(name), form.description));
            continue;
        }
        tried.push(job.key);
        match announced(name, || job.run()) {
            Ok(compiled) if has_its_subgroups(&compiled) => {
                remember(context, name, &failures, form);
                return Ok(compiled);
            }
            Ok(_) => context.log(format_args!("the driver did not give {} subgroups of 32", brief(name))),
            Err(Error::Build { log, .. }) => {
                context.log(format_args!("cannot build {} {}: {log}", brief(name), form.description));
                failures.push(Failure { key: job.key, log });
            }
            Err(error) => return Err(error),
        }
    }
    let kernel = name.to_owned();
    Err(match failures.as_slice() {
        [] => Error::MissingCapabilities { kernel, missing: Capabilities::SUBGROUPS_32 },
        [only] => Error::Build { kernel, log: only.log.clone() },
        [first, ..] => Error::Build { kernel, log: format!("{}\nSafer forms of it failed too.", first.log.trim_end()) },
    })
}

/// Whether an earlier build has left its binary in the cache, or the advice to take a safer form.
pub(crate) fn is_cached(context: &Context, key: &Digest) -> bool {
    let cache = context.config().cache.as_ref();
    cache.is_some_and(|cache| cache.contains(Kind::Binary, key) || cache.contains(Kind::Note, &note_key(context, key)))
}

fn is_known_to_fail(context: &Context, key: &Digest) -> bool {
    let Some(cache) = &context.config().cache else { return false };
    !cache.contains(Kind::Binary, key) && cache.load(Kind::Note, &note_key(context, key)).is_some()
}

/// A failure holds only for the limit under which it happened.
fn note_key(context: &Context, key: &Digest) -> Digest {
    Digest::of(&[key.as_bytes(), &context.config().build_limit.unwrap_or_default().as_nanos().to_le_bytes()])
}

struct Failure {
    key: Digest,
    log: String,
}

/// Spares later processes the forms that failed. That another one worked shows that the kernel was the cause.
fn remember(context: &Context, name: &str, failures: &[Failure], working: &Form) {
    let Some(first) = failures.first() else { return };
    let cause = first.log.lines().next().unwrap_or_default();
    warn(format_args!("kernel `{}` was built {}, and may be slower: {cause}", brief(name), working.description));
    if let Some(cache) = &context.config().cache {
        failures.iter().for_each(|failure| cache.keep(Kind::Note, &note_key(context, &failure.key), b"failed"));
    }
}

fn has_its_subgroups(Compiled { manifest, program, .. }: &Compiled) -> bool {
    let delivered = program.properties().subgroup_size;
    let threads = manifest.required_block.map_or(u32::MAX, |block| block.iter().product());
    // A driver may report a block that is smaller than one subgroup as the size of that subgroup.
    manifest.subgroup_size.is_none_or(|size| delivered == Some(size) || threads < size && delivered >= Some(threads))
}

/// Says on standard error that a long build is still going on.
fn announced<T>(name: &str, build: impl FnOnce() -> T) -> T {
    let (start, (running, ended)) = (Instant::now(), mpsc::channel::<()>());
    thread::scope(|scope| {
        _ = thread::Builder::new().spawn_scoped(scope, move || {
            let mut pause = FIRST_NOTICE;
            while ended.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                warn(format_args!("still building kernel `{}` after {} s", brief(name), start.elapsed().as_secs()));
                pause = LATER_NOTICES;
            }
        });
        let _running = running;
        build()
    })
}

/// A kernel's name for a message.
fn brief(name: &str) -> String {
    let mut characters = name.escape_debug();
    String::from_iter(characters.by_ref().take(100)) + if characters.next().is_some() { "..." } else { "" }
}
