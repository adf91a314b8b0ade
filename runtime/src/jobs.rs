//! Starts jobs in order on threads that exist only while there are some.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;

use parking_lot::Mutex;

type Job = Box<dyn FnOnce() + Send>;

/// Some drivers compile on the caller's stack, and recurse deeply.
const STACK_BYTES: usize = 16 << 20;

/// The threads of all lists.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// The default runs one job at a time. Jobs go on after it is dropped.
#[derive(Default)]
pub(crate) struct Jobs(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    waiting: VecDeque<Job>,
    threads: usize,
    /// How many threads there may be beside the first.
    further_threads: usize,
}

impl Jobs {
    /// Runs a job on each core.
    pub fn on_all_cores() -> Self {
        let further_threads = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        Self(Arc::new(Mutex::new(State { further_threads, ..State::default() })))
    }

    /// Whether any list of the process has a job.
    pub fn any_is_busy() -> bool {
        THREADS.load(SeqCst) > 0
    }

    /// Whether some job has not ended.
    pub fn is_busy(&self) -> bool {
        self.0.lock().threads > 0
    }

    /// A job that panics does not keep later ones from running.
    pub fn push(&self, job: impl FnOnce() + Send + 'static) {
        let mut state = self.0.lock();
        state.waiting.push_back(Box::new(job));
        if state.threads <= state.further_threads {
            let list = Self(self.0.clone());
            let work = move || {
                while let Some(job) = list.next() {
                    _ = panic::catch_unwind(AssertUnwindSafe(job));
                }
                THREADS.fetch_sub(1, SeqCst);
            };
            thread::Builder::new().stack_size(STACK_BYTES).spawn(work).expect("the system has no room for a thread");
            // Only now, so that a thread that could not start is not waited for. The lock holds this one back.
            state.threads += 1;
            THREADS.fetch_add(1, SeqCst);
        }
    }

    /// Waits for the jobs so far, if they run one at a time.
    pub fn finish(&self) {
        if self.is_busy() {
            let (sender, ended) = mpsc::channel::<()>();
            self.push(move || drop(sender));
            _ = ended.recv();
        }
    }

    fn next(&self) -> Option<Job> {
        let mut state = self.0.lock();
        state.threads -= usize::from(state.waiting.is_empty());
        state.waiting.pop_front()
    }
}
