//! Checks a launch, and turns it into the arguments and sizes that the manifest asks for.

use std::sync::Arc;

use ptx::manifest::{self, ArgumentKind, Cluster, HiddenArgument};

use crate::backend::Value;
use crate::cooperative::{Cooperation, end_turn, take_turn};
use crate::module::{Built, Variant, check_block, fits, max_threads};
use crate::queue::{Argument, Command, Queue};
use crate::services::Submission;
use crate::{DeviceInfo, Error, Kernel, LaunchError, Result, profile};

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The number of blocks in each dimension.
    pub grid: [u32; 3],
    /// The number of threads of a block in each dimension.
    pub block: [u32; 3],
    /// The bytes of dynamic shared memory per block.
    pub shared_bytes: u32,
}

impl Launch {
    /// A launch without dynamic shared memory.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_bytes: 0 }
    }

    /// This launch with `bytes` of dynamic shared memory.
    pub fn with_shared(self, bytes: u32) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// Checks all that can be known before the kernel is built.
    pub fn check(&self, kernel: &Kernel) -> Result<(), LaunchError> {
        let (manifest, device) = (kernel.manifest(), kernel.module().context().device().info());
        if !fits(self.grid, device.max_grid) {
            return Err(LaunchError::Grid { grid: self.grid, limit: device.max_grid });
        }
        self.check_cluster(manifest, device)?;
        check_block(manifest, device, self.block)?;
        check_shared(device, u64::from(manifest.shared_bytes) + u64::from(self.shared_bytes))
    }

    fn check_cluster(&self, kernel: &manifest::Kernel, device: &DeviceInfo) -> Result<(), LaunchError> {
        let Some(cluster) = kernel.cluster.shape else {
            return if kernel.cluster.required { Err(LaunchError::NoCluster) } else { Ok(()) };
        };
        if !kernel.cluster.counted_by_grid && (0..3).any(|axis| !self.grid[axis].is_multiple_of(cluster[axis])) {
            return Err(LaunchError::ClusterGrid { grid: self.grid, cluster });
        }
        if kernel.cluster.blocks() == 1 || !fits(self.block, device.max_block) {
            return Ok(());
        }
        let shared_bytes = shared_argument(kernel, kernel.shared_bytes.saturating_add(self.shared_bytes));
        [
            ("threads", kernel.workgroup(self.block)[0].into(), device.max_threads.min(manifest::MAX_THREADS)),
            ("bytes of shared memory", shared_bytes, device.shared_bytes.min(Cluster::MAX_SHARED_BYTES)),
        ]
        .into_iter()
        .find(|&(_, needed, limit)| needed > limit.into())
        .map_or(Ok(()), |(what, needed, limit)| Err(LaunchError::ClusterResources { what, needed, limit }))
    }

    /// The number of workgroups in each dimension.
    fn workgroups(&self, cluster: Cluster) -> [u32; 3] {
        let shape = cluster.shape.filter(|_| !cluster.counted_by_grid).unwrap_or([1; 3]);
        [0, 1, 2].map(|axis| self.grid[axis] / shape[axis])
    }
}

/// The size of the argument that holds so many bytes of shared memory for each block.
fn shared_argument(kernel: &manifest::Kernel, bytes: u32) -> u64 {
    match kernel.cluster.blocks() {
        1 => bytes.max(1).into(),
        blocks => u64::from(blocks) * Cluster::shared_stride(bytes),
    }
}

fn check_shared(device: &DeviceInfo, bytes: u64) -> Result<(), LaunchError> {
    let limit = device.shared_bytes;
    if bytes > limit.into() { Err(LaunchError::SharedMemory { bytes, limit }) } else { Ok(()) }
}

/// Builds the kernel if need be, and submits it. `value` gives the bytes of each PTX parameter, of the right size.
pub(crate) fn submit<'a>(
    queue: &Arc<Queue>,
    kernel: &Kernel,
    launch: &Launch,
    cooperation: Cooperation,
    value: impl Fn(usize, &manifest::Argument) -> &'a [u8],
) -> Result<()> {
    launch.check(kernel)?;
    let (context, Cooperation { workspace, is_packed }) = (kernel.module().context(), cooperation);
    let workgroups = if is_packed { launch.packed() } else { *launch };
    let call = Call { queue, kernel, launch: workgroups, dynamic_shared: launch.shared_bytes, workspace };
    let variant = if is_packed { kernel.packed_variant(launch.block) } else { call.variant() }?;
    let (mut arguments, mut submission) = (parameters(kernel.manifest(), value)?, Submission::default());
    let command = if call.is_sure_to_fit(&variant.planned) && variant.is_built_in_background() {
        call.add_hidden_arguments(&variant.planned, &mut arguments, &mut submission)?;
        call.once_built(variant.clone(), arguments)
    } else {
        let built = variant.built()?;
        call.check_fit(built)?;
        call.add_hidden_arguments(&built.manifest, &mut arguments, &mut submission)?;
        call.command(built, arguments)
    };
    // SAFETY: All arguments are set, and a program's code outlives its launches.
    let submit = || unsafe {
        if workspace == 0 { queue.submit(command) } else { queue.submit_between(take_turn, command, end_turn) }
    };
    let backlog = if context.config().profile { profile::timed(queue, &variant, submit) } else { submit() }?;
    context.services().submitted(queue, submission)?;
    backlog.wait()
}

fn parameters<'a>(
    kernel: &manifest::Kernel,
    value: impl Fn(usize, &manifest::Argument) -> &'a [u8],
) -> Result<Vec<Argument>> {
    let mut arguments = Vec::with_capacity(kernel.arguments.len() + kernel.hidden_arguments.len());
    for (index, argument) in kernel.arguments.iter().enumerate() {
        let bytes = value(index, argument);
        arguments.push(Argument::from(match (argument.kind, bytes.try_into()) {
            (ArgumentKind::Bytes, _) => Value::Bytes(bytes),
            (ArgumentKind::Pointer, Ok(address)) => Value::Pointer(u64::from_le_bytes(address)),
            _ => return Err(Error::Invalid("a parameter in the manifest is neither bytes nor an 8-byte pointer")),
        }));
    }
    Ok(arguments)
}

/// A launch of a kernel on a queue.
struct Call<'a> {
    queue: &'a Arc<Queue>,
    kernel: &'a Kernel,
    /// Of its workgroups, which are its blocks unless those are packed.
    launch: Launch,
    /// Of one block.
    dynamic_shared: u32,
    workspace: u64,
}

impl Call<'_> {
    fn device(&self) -> &DeviceInfo {
        self.kernel.module().context().device().info()
    }

    fn threads(&self) -> u32 {
        self.launch.block.iter().product()
    }

    /// The size of the argument that holds shared memory.
    fn shared_argument(&self, hidden: HiddenArgument) -> Option<u32> {
        let HiddenArgument::SharedMemory { static_bytes } = hidden else { return None };
        let bytes = shared_argument(self.kernel.manifest(), static_bytes.saturating_add(self.launch.shared_bytes));
        Some(bytes.try_into().unwrap_or(u32::MAX))
    }

    fn shared_arguments(&self, kernel: &manifest::Kernel) -> u64 {
        kernel.hidden_arguments.iter().filter_map(|&hidden| self.shared_argument(hidden)).map(u64::from).sum()
    }

    /// A variant may have taken shared memory for its speed that this launch needs. Then another is made.
    fn variant(&self) -> Result<Arc<Variant>> {
        let mut variant = self.kernel.variant(self.launch.block)?;
        for bytes in [self.launch.shared_bytes.saturating_mul(variant.planned.cluster.blocks()), u32::MAX] {
            if !self.shared_memory_fits(&variant.planned) && self.kernel.cede_shared_memory(bytes) {
                variant = self.kernel.variant(self.launch.block)?;
            }
        }
        Ok(variant)
    }

    fn shared_memory_fits(&self, planned: &manifest::Kernel) -> bool {
        let declared = u64::from(planned.shared_bytes) + u64::from(self.launch.shared_bytes);
        let shared_bytes = self.shared_arguments(planned).max(declared) + u64::from(planned.scratch_bytes);
        check_shared(self.device(), shared_bytes).is_ok()
    }

    /// Whether [`Self::check_fit`] need not be waited for. A program may go on after that error, so it must not be late.
    fn is_sure_to_fit(&self, planned: &manifest::Kernel) -> bool {
        self.threads() <= max_threads(planned, self.device()) && self.shared_memory_fits(planned)
    }

    fn check_fit(&self, built: &Built) -> Result<(), LaunchError> {
        let (threads, limit) = (self.threads(), built.max_threads);
        if threads > limit {
            return Err(LaunchError::Resources { threads, limit });
        }
        let own = u64::from(built.program.properties().shared_bytes);
        check_shared(self.device(), own + self.shared_arguments(&built.manifest))
    }

    fn command(&self, built: &Built, arguments: Vec<Argument>) -> Command {
        let (launch, manifest) = (self.launch, &built.manifest);
        built.program.launch(arguments, launch.workgroups(manifest.cluster), manifest.workgroup(launch.block))
    }

    /// A command that waits for the build. `arguments` are those of the planned form.
    fn once_built(&self, variant: Arc<Variant>, mut arguments: Vec<Argument>) -> Command {
        let (queue, kernel) = (self.queue.clone(), self.kernel.clone());
        let Self { launch, dynamic_shared, workspace, .. } = *self;
        Command::Later(Box::new(move || {
            let call = Call { queue: &queue, kernel: &kernel, launch, dynamic_shared, workspace };
            let command = variant.awaited().and_then(|built| {
                call.check_fit(built)?;
                if built.manifest.hidden_arguments != variant.planned.hidden_arguments {
                    arguments.truncate(built.manifest.arguments.len());
                    call.add_hidden_arguments(&built.manifest, &mut arguments, &mut Submission::default())?;
                }
                Ok(call.command(built, arguments))
            });
            command.inspect_err(|error| kernel.module().context().fail(error.clone()))
        }))
    }

    fn add_hidden_arguments(
        &self,
        manifest: &manifest::Kernel,
        arguments: &mut Vec<Argument>,
        submission: &mut Submission,
    ) -> Result<()> {
        let (&Self { queue, kernel, launch, .. }, context) = (self, self.kernel.module().context());
        for &hidden in &manifest.hidden_arguments {
            let word = match hidden {
                HiddenArgument::SharedMemory { .. } => {
                    arguments.extend(self.shared_argument(hidden).map(|bytes| Value::LocalMemory(bytes).into()));
                    continue;
                }
                HiddenArgument::DynamicSharedBytes => {
                    arguments.push(Value::Bytes(&self.dynamic_shared.to_le_bytes()).into());
                    continue;
                }
                HiddenArgument::BlockShape => launch.block.iter().rfold(0, |word, &size| word << 16 | u64::from(size)),
                HiddenArgument::ModuleBlock => kernel.module().block_address(),
                HiddenArgument::GridId => context.next_grid_id(),
                HiddenArgument::FaultRecord => context.services().fault_record(queue, submission)?,
                HiddenArgument::KernelTag => context.services().kernel_tag(&manifest.name)?,
                HiddenArgument::PrintBuffer => context.services().print_buffer(queue, submission)?,
                HiddenArgument::Heap => context.services().heap()?,
                HiddenArgument::LockTable => context.services().lock_table()?,
                HiddenArgument::GridWorkspace => self.workspace,
                HiddenArgument::BlockCounter => context.services().block_counter(queue)?,
            };
            arguments.push(Value::Bytes(&word.to_le_bytes()).into());
        }
        Ok(())
    }
}
