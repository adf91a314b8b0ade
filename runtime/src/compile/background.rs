//! Builds that go on while the program does, one on each core, and their progress on a terminal.

use std::io::{self, IsTerminal};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::jobs::Jobs;
use crate::output::warn;

/// The least time before a line of progress, and between two.
const QUIET: Duration = Duration::from_secs(2);

static BUILDS: LazyLock<Jobs> = LazyLock::new(Jobs::on_all_cores);
static BURST: Mutex<Option<Burst>> = Mutex::new(None);

/// Builds start in the order of these calls.
pub(crate) fn in_background(build: impl FnOnce() + Send + 'static) {
    BURST.lock().get_or_insert_with(|| Burst::new(Instant::now())).wanted += 1;
    BUILDS.push(move || {
        build();
        let mut burst = BURST.lock();
        // The program shares the terminal, so a line that was redrawn could erase its text.
        if let Some(line) = burst.as_mut().and_then(|burst| burst.count_one(Instant::now()))
            && io::stderr().is_terminal()
        {
            warn(format_args!("{line}"));
        }
        burst.take_if(|burst| burst.done == burst.wanted);
    });
}

/// The builds since there were none.
struct Burst {
    wanted: usize,
    done: usize,
    start: Instant,
    last_line: Option<Instant>,
}

impl Burst {
    fn new(start: Instant) -> Self {
        Self { wanted: 0, done: 0, start, last_line: None }
    }

    /// Notes that a build has ended, and gives a line if one is due.
    fn count_one(&mut self, now: Instant) -> Option<String> {
        self.done += 1;
        let concludes = self.done == self.wanted && self.last_line.is_some();
        (concludes || now - self.last_line.unwrap_or(self.start) >= QUIET).then(|| {
            self.last_line = Some(now);
            let (done, wanted, seconds) = (self.done, self.wanted, (now - self.start).as_secs());
            format!("building kernels for this device: {done} of {wanted} done after {seconds} s")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines for builds that end after these times.
    fn lines<const N: usize>(milliseconds: [u64; N]) -> Vec<String> {
        let start = Instant::now();
        let mut burst = Burst { wanted: N, ..Burst::new(start) };
        milliseconds.into_iter().filter_map(|time| burst.count_one(start + Duration::from_millis(time))).collect()
    }

    #[test]
    fn quick_builds_say_nothing_and_slow_ones_say_when_they_are_done() {
        assert_eq!(lines([100, 200, 1900]), [""; 0]);
        let ends = ["2 of 5 done after 2 s", "4 of 5 done after 5 s", "5 of 5 done after 5 s"];
        assert_eq!(
            lines([100, 2100, 2200, 5000, 5100]),
            ends.map(|end| format!("building kernels for this device: {end}"))
        );
    }
}
