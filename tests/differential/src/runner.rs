//! Runs cases on a device, through a worker process that may crash or hang without harm.

use std::io::{self, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use harness::Device;

use crate::{Case, worker};

/// How long a worker is given new cases. It must end within the harness's timeout.
const SHIFT: Duration = Duration::from_secs(400);

/// What runs the cases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// The translator and its runtime, on this device.
    Translated(Device),
    /// The same on PoCL, told to flush subnormals as AMD's GPUs do, with code for the `portable` target.
    Flushing,
    /// The `libcuda.so.1` that the dynamic loader finds.
    Cuda,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Translated(device) => device.fmt(f),
            Self::Flushing => f.write_str("pocl-flushing"),
            Self::Cuda => f.write_str("cuda"),
        }
    }
}

impl Backend {
    /// Whether its results for this PTX count. A CPU that flushes f32 subnormals flushes those of f64 too, unlike a
    /// GPU.
    pub(crate) fn can_judge(self, ptx: &str) -> bool {
        self != Self::Flushing || !ptx.replace(".reg .f64", "").contains(".f64")
    }
}

/// A backend that is ready for cases.
pub struct Runner {
    /// What it runs them on.
    pub backend: Backend,
    /// What the device calls itself.
    pub description: String,
    program: PathBuf,
    target: Option<String>,
    worker: Option<Worker>,
}

struct Worker {
    child: Child,
    channel: UnixStream,
    /// All that it and the driver print.
    log: fs::File,
    started: Instant,
}

impl Runner {
    /// `program` is the `differential` command, which is also the worker. `target` replaces the device's own.
    ///
    /// # Errors
    /// If the device cannot be opened.
    pub fn new(program: &Path, backend: Backend, target: Option<&str>) -> Result<Self, String> {
        let target = target.or((backend == Backend::Flushing).then_some("portable"));
        let (program, target) = (program.to_owned(), target.map(str::to_owned));
        let mut runner = Self { backend, description: String::new(), program, target, worker: None };
        runner.start()?;
        Ok(runner)
    }

    fn start(&mut self) -> Result<(), String> {
        let mut command = match self.backend {
            Backend::Translated(device) => device.command(&self.program),
            Backend::Flushing => Device::Pocl.command(&self.program),
            Backend::Cuda => Command::new(&self.program),
        };
        command.envs((self.backend == Backend::Flushing).then_some(("POCL_EXTRA_BUILD_FLAGS", "-cl-denorms-are-zero")));
        command.arg(if self.backend == Backend::Cuda { "--worker=cuda" } else { "--worker=translated" });
        command.args(self.target.iter().map(|target| format!("--target={target}")));
        // No case runs twice, so the drivers' caches would only fill the disk.
        command.env("POCL_KERNEL_CACHE", "0").env("MESA_SHADER_CACHE_DISABLE", "true").env("CUDA_CACHE_DISABLE", "1");
        self.worker = Some(Worker::spawn(command).map_err(|error| format!("cannot start a worker: {error}"))?);
        let name = self.ask(|_| Ok(()))?.concat();
        self.description = format!("{}: {}", self.backend, String::from_utf8_lossy(&name));
        Ok(())
    }

    /// The buffers after the launch, unless the device runs nothing.
    ///
    /// # Errors
    /// If the kernel is refused, faults, crashes or hangs, or fails to build in its first form.
    pub fn run(&mut self, case: &Case) -> Result<Option<Vec<Vec<u8>>>, String> {
        if self.worker.as_ref().is_none_or(|worker| worker.started.elapsed() > SHIFT) {
            self.start()?;
        }
        match (self.ask(|channel| worker::send_case(channel, case)), self.backend) {
            (Ok(_), Backend::Translated(device)) if !device.executes() => Ok(None),
            (Err(failure), Backend::Translated(device)) if device.excuses(&failure) => Ok(None),
            (outcome, _) => outcome.map(Some),
        }
    }

    /// A worker that fails says why and ends, because a driver may be unusable after a fault.
    fn ask(&mut self, send: impl FnOnce(&mut UnixStream) -> io::Result<()>) -> Result<Vec<Vec<u8>>, String> {
        let mut worker = self.worker.take().ok_or("there is no worker")?;
        let Ok(reply) = send(&mut worker.channel).and_then(|()| worker::receive(&mut worker.channel)) else {
            return Err(worker.last_words().unwrap_or_else(|error| error.to_string()));
        };
        let log = worker.take_log().map_err(|error| error.to_string())?;
        self.worker = Some(worker);
        harness::fallback(&log).map_or(Ok(reply), |notice| Err(notice.to_owned()))
    }
}

impl Worker {
    fn spawn(mut command: Command) -> io::Result<Self> {
        let ((channel, theirs), log) = (UnixStream::pair()?, tempfile::tempfile()?);
        let child = command.stdin(OwnedFd::from(theirs)).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
        Ok(Self { child, channel, log, started: Instant::now() })
    }

    /// What it has printed since the last call.
    fn take_log(&mut self) -> io::Result<String> {
        let mut log = Vec::new();
        self.log.rewind()?;
        self.log.read_to_end(&mut log)?;
        self.log.set_len(0)?;
        self.log.rewind()?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    fn last_words(&mut self) -> io::Result<String> {
        let (status, log) = (self.child.wait()?, self.take_log()?);
        let lines: Vec<&str> = log.lines().take(30).collect();
        Ok(format!("{} ({status})", lines.join("\n")))
    }
}

impl Drop for Worker {
    /// A worker ends when its channel does.
    fn drop(&mut self) {
        self.channel.shutdown(std::net::Shutdown::Both).ok();
        self.child.wait().ok();
    }
}
