//! A driver's queue, made safe for threads, bounded in length, and able to wait for the host.
//!
//! A driver is never given a command that waits for the host. Intel's for GPUs would stall the one engine that all
//! queues share, leave a kernel's memory non-resident, or read a copy's source too early. The commands behind a host
//! function or a build stay here instead, and another thread submits them once that has ended.

mod command;

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

pub(crate) use self::command::{Argument, Command};
use crate::backend::{self, Marker, Timing};
use crate::jobs::Jobs;
use crate::{Error, Result};

/// After each batch of this many commands, the submitter waits for the batch before it. A program that never
/// synchronises would otherwise fill the driver's memory.
const BATCH: u32 = 1024;

/// A place in a queue. It gets its marker when the commands before it have gone to the driver.
#[derive(Clone, Default)]
pub(crate) struct Point(Arc<OnceLock<Result<Arc<dyn Marker>>>>);

impl PartialEq for Point {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Point {
    pub fn is_done(&self) -> Result<bool> {
        if self.is_submitted() { self.marker()?.is_done() } else { Ok(false) }
    }

    pub fn wait(&self) -> Result<()> {
        self.marker()?.wait()
    }

    /// Whether the commands before it are sure to have ended, well or not.
    pub fn has_ended(&self) -> bool {
        // Only a driver's own failure leaves that open.
        self.is_done().unwrap_or_else(|error| !matches!(error, Error::Driver { .. }))
    }

    /// By the device's clock. Waits for both, which are [`Timing::Timed`].
    pub fn seconds_since(&self, start: &Self) -> Result<f64> {
        start.wait().and(self.wait())?;
        self.marker()?.seconds_since(&**start.marker()?)
    }

    fn is_submitted(&self) -> bool {
        self.0.get().is_some()
    }

    fn marker(&self) -> Result<&Arc<dyn Marker>> {
        self.0.wait().as_ref().map_err(Error::clone)
    }
}

pub(crate) struct Queue {
    state: Mutex<State>,
    /// While it is busy, all commands go through it.
    held: Jobs,
    /// See [`backend::Queue::is_host`].
    is_host: bool,
    submitter: Arc<Mutex<Submitter>>,
}

#[derive(Default)]
struct State {
    progress: Progress,
    /// What the next mark will place.
    next: Point,
    in_batch: u32,
    /// How many callers are in [`Queue::together`].
    gathering: u32,
    last_batch: Option<Point>,
    /// Host memory that commands read, each with a point after them.
    kept: VecDeque<(Point, Vec<u8>)>,
}

#[derive(Default)]
enum Progress {
    #[default]
    Idle,
    /// No command follows this point.
    Marked(Point),
    Unmarked,
}

struct Submitter {
    queue: Box<dyn backend::Queue>,
    /// Why the driver refused a command whose caller had already returned. Everything after it fails too.
    failure: Option<Error>,
}

impl Submitter {
    fn queue(&mut self) -> Result<&mut dyn backend::Queue> {
        self.failure.clone().map_or(Ok(&mut *self.queue), Err)
    }

    fn submit(&mut self, command: Command) -> Result<()> {
        let queue = self.queue()?;
        // SAFETY: The promise of whoever called `Queue::submit`.
        unsafe {
            match command {
                Command::Copy { to, from, len } => queue.copy(to, from, len),
                Command::Fill { to, pattern, len } => queue.fill(to, &pattern, len),
                Command::Wait(point) => queue.wait_for(point.marker()?),
                Command::Later(make) => self.submit(make()?),
                Command::Launch { program, arguments, grid, block } => {
                    let mut program = program.lock();
                    (0..).zip(&arguments).try_for_each(|(index, given)| program.set_argument(index, given.value()))?;
                    queue.launch(&mut **program, grid, block)
                }
            }
        }
    }

    fn submit_late(&mut self, command: Command) {
        if let Err(error) = self.submit(command).and_then(|()| self.queue.flush()) {
            // A wait that fails must still mean that nothing is running.
            _ = self.queue.mark(Timing::Untimed).and_then(|marker| marker.wait());
            self.failure = Some(error);
        }
    }

    fn place(&mut self, point: &Point, timing: Timing) {
        _ = point.0.set(self.queue().and_then(|queue| queue.mark(timing)));
    }
}

/// The wait that keeps a queue short. It is apart from the submission so that no lock is held during it.
#[derive(Default)]
#[must_use]
pub(crate) struct Backlog(Option<Point>);

impl Backlog {
    pub fn or(self, earlier: Self) -> Self {
        Self(self.0.or(earlier.0))
    }

    pub fn wait(self) -> Result<()> {
        self.0.map_or(Ok(()), |point| point.wait())
    }
}

impl Queue {
    pub fn new(queue: Box<dyn backend::Queue>) -> Self {
        let (is_host, submitter) = (queue.is_host(), Arc::new(Mutex::new(Submitter { queue, failure: None })));
        Self { state: Mutex::default(), held: Jobs::default(), is_host, submitter }
    }

    /// # Safety
    /// What the method of [`backend::Queue`] with the command's name requires.
    pub unsafe fn submit(&self, command: Command) -> Result<Backlog> {
        // SAFETY: The caller's promise.
        unsafe { self.add_command(&mut self.state.lock(), command) }
    }

    /// Submits a command between two [host functions](Queue::call). No other thread's command comes between them, and
    /// both run whatever fails.
    ///
    /// # Safety
    /// As for [`Queue::submit`].
    pub unsafe fn submit_between(&self, before: fn(), command: Command, after: fn()) -> Result<Backlog> {
        let state = &mut self.state.lock();
        let first = self.add_call(state, move |_| before());
        // SAFETY: The caller's promise.
        let second = unsafe { self.add_command(state, command) };
        let third = self.add_call(state, move |_| after());
        Ok(third.or(second?).or(first))
    }

    /// # Safety
    /// As for [`Queue::submit`].
    unsafe fn add_command(&self, state: &mut State, command: Command) -> Result<Backlog> {
        // SAFETY: The caller's promise, and no command is before it.
        if self.is_host && matches!(state.progress, Progress::Idle) && unsafe { command.run_on_host() } {
            return Ok(Backlog(None));
        }
        state.progress = Progress::Unmarked;
        if self.held.is_busy() || command.waits_for_host() {
            let submitter = self.submitter.clone();
            self.held.push(move || submitter.lock().submit_late(command));
        } else {
            let mut submitter = self.submitter.lock();
            submitter.submit(command)?;
            if state.gathering == 0 {
                submitter.queue.flush()?;
            }
        }
        Ok(self.count(state))
    }

    /// Lets the driver start what `submit` submits all at once, which is cheaper. Gives a point after it.
    pub fn together<T>(&self, submit: impl FnOnce() -> T) -> (T, Point) {
        self.state.lock().gathering += 1;
        let outcome = submit();
        let mut state = self.state.lock();
        state.gathering -= 1;
        (outcome, self.place(&mut state, Timing::Untimed))
    }

    /// Holds up later commands until `point` is done.
    pub fn wait_for(&self, point: &Point) -> Result<Backlog> {
        // SAFETY: A wait requires nothing.
        unsafe { self.submit(Command::Wait(point.clone())) }
    }

    /// Calls `function` on another thread with the outcome of the commands so far, and holds up later ones meanwhile.
    pub fn call(&self, function: impl FnOnce(Result<()>) + Send + 'static) -> Backlog {
        self.add_call(&mut self.state.lock(), function)
    }

    fn add_call(&self, state: &mut State, function: impl FnOnce(Result<()>) + Send + 'static) -> Backlog {
        let before = self.place(state, Timing::Untimed);
        state.progress = Progress::Unmarked;
        self.held.push(move || function(before.wait()));
        self.count(state)
    }

    /// Keeps `bytes` alive until the commands so far are done.
    pub fn keep(&self, bytes: Vec<u8>) {
        let mut state = self.state.lock();
        if matches!(state.progress, Progress::Idle) {
            return;
        }
        while state.kept.pop_front_if(|(point, _)| matches!(point.is_done(), Ok(true))).is_some() {}
        let point = self.place(&mut state, Timing::Untimed);
        state.kept.push_back((point, bytes));
    }

    /// A new point after all commands so far.
    pub fn mark(&self, timing: Timing) -> Point {
        self.place(&mut self.state.lock(), timing)
    }

    /// Some point after all commands so far, unless they are known to be done.
    pub fn tail(&self) -> Option<Point> {
        let mut state = self.state.lock();
        match &state.progress {
            Progress::Idle => None,
            Progress::Marked(point) => Some(point.clone()),
            Progress::Unmarked => Some(self.place(&mut state, Timing::Untimed)),
        }
    }

    /// Like [`Queue::tail`], but free: the point is placed by the next mark, or by [`Queue::wait_at`].
    pub fn lazy_tail(&self) -> Option<Point> {
        let state = self.state.lock();
        match &state.progress {
            Progress::Idle => None,
            Progress::Marked(point) => Some(point.clone()),
            Progress::Unmarked => Some(state.next.clone()),
        }
    }

    /// Waits for a point from [`Queue::lazy_tail`].
    pub fn wait_at(&self, point: &Point) -> Result<()> {
        let mut state = self.state.lock();
        if state.next == *point {
            self.place(&mut state, Timing::Untimed);
        }
        drop(state);
        point.wait()
    }

    /// Whether a command is pending. One that has failed is not.
    pub fn is_busy(&self) -> bool {
        self.tail().is_some_and(|tail| matches!(tail.is_done(), Ok(false)))
    }

    /// Waits for all commands so far.
    pub fn finish(&self) -> Result<()> {
        let Some(tail) = self.tail() else { return Ok(()) };
        tail.wait()?;
        let mut state = self.state.lock();
        if matches!(&state.progress, Progress::Marked(last) if *last == tail) {
            state.progress = Progress::Idle;
            state.kept.clear();
        }
        Ok(())
    }

    fn place(&self, state: &mut State, timing: Timing) -> Point {
        let point = std::mem::take(&mut state.next);
        if self.held.is_busy() {
            let (submitter, point) = (self.submitter.clone(), point.clone());
            self.held.push(move || submitter.lock().place(&point, timing));
        } else {
            self.submitter.lock().place(&point, timing);
        }
        state.progress = Progress::Marked(point.clone());
        point
    }

    fn count(&self, state: &mut State) -> Backlog {
        state.in_batch = (state.in_batch + 1) % BATCH;
        if state.in_batch > 0 {
            return Backlog(None);
        }
        let point = self.place(state, Timing::Untimed);
        Backlog(state.last_batch.replace(point))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// A driver that does each command at once, and notes where copies went. One to address zero fails.
    #[derive(Clone, Default)]
    struct Recorder(Arc<Mutex<Vec<u64>>>);

    impl Marker for Recorder {
        fn is_done(&self) -> Result<bool> {
            Ok(true)
        }

        fn wait(&self) -> Result<()> {
            Ok(())
        }

        fn seconds_since(&self, _: &dyn Marker) -> Result<f64> {
            Ok(0.0)
        }
    }

    impl backend::Queue for Recorder {
        unsafe fn copy(&mut self, to: u64, _: u64, _: usize) -> Result<()> {
            self.0.lock().push(to);
            if to == 0 { Err(Error::Invalid("null")) } else { Ok(()) }
        }

        unsafe fn fill(&mut self, _: u64, _: &[u8], _: usize) -> Result<()> {
            Ok(())
        }

        unsafe fn launch(&mut self, _: &mut dyn backend::Program, _: [u32; 3], _: [u32; 3]) -> Result<()> {
            Ok(())
        }

        fn mark(&mut self, _: Timing) -> Result<Arc<dyn Marker>> {
            Ok(Arc::new(self.clone()))
        }

        fn wait_for(&mut self, _: &Arc<dyn Marker>) -> Result<()> {
            Ok(())
        }
    }

    fn copy(queue: &Queue, to: u64) {
        // SAFETY: The recorder touches no memory.
        unsafe { queue.submit(Command::Copy { to, from: 0, len: 0 }) }.unwrap().wait().unwrap();
    }

    fn hold(queue: &Queue) -> mpsc::Sender<()> {
        let (release, held) = mpsc::channel();
        queue.call(move |_| _ = held.recv()).wait().unwrap();
        release
    }

    #[test]
    fn the_driver_gets_nothing_that_waits_for_a_host_function() {
        let driver = Recorder::default();
        let [held, waiting, apart] = [(); 3].map(|()| Queue::new(Box::new(driver.clone())));
        copy(&held, 1);
        let release = hold(&held);
        copy(&held, 3);
        waiting.wait_for(&held.mark(Timing::Timed)).unwrap().wait().unwrap();
        copy(&waiting, 4);
        copy(&apart, 2);
        assert!(held.is_busy() && waiting.is_busy() && !apart.is_busy());
        assert_eq!(*driver.0.lock(), [1, 2]);
        drop(release);
        waiting.finish().unwrap();
        assert_eq!(*driver.0.lock(), [1, 2, 3, 4]);
    }

    #[test]
    fn a_command_that_is_refused_late_fails_the_next_wait() {
        let driver = Recorder::default();
        let queue = Queue::new(Box::new(driver.clone()));
        let release = hold(&queue);
        copy(&queue, 0);
        copy(&queue, 1);
        drop(release);
        assert!(matches!(queue.finish(), Err(Error::Invalid("null"))));
        assert_eq!(*driver.0.lock(), [0]);
    }
}
