//! What the PTX itself says of how a kernel is launched.

use ptx_parser::{Diagnostic, FunctionId, Tuning};

use crate::front::link::{Linked, Symbol};
use crate::manifest::{Argument, ArgumentKind, Cluster, Kernel, MAX_THREADS, Strategy};
use crate::options::Options;
use crate::target::Capabilities;

/// CUDA's limit.
const MAX_ARGUMENT_BYTES: u64 = 32764;

/// SPIR-V allows 255 parameters, and the hidden ones need room.
const MAX_ARGUMENTS: usize = 247;

/// The name must fit in one SPIR-V instruction.
const MAX_NAME_BYTES: usize = 65535;

pub fn describe(linked: &Linked, symbol: Symbol<FunctionId>, options: &Options) -> Result<Kernel, Diagnostic> {
    let (unit, kernel, name) = (&linked.units[symbol.unit], linked.function(symbol), linked.function_name(symbol));
    let refuse = |span, message: String| Err(Diagnostic::unsupported(unit.span(span), message));
    if name.len() > MAX_NAME_BYTES {
        return refuse(kernel.span, format!("a kernel's name may have at most {MAX_NAME_BYTES} characters"));
    }

    let mut arguments = Vec::new();
    let mut end = 0u64;
    for param in kernel.signature.params.iter().map(|&id| &unit.module[id]) {
        let offset = end.next_multiple_of(param.alignment().into());
        end = offset.saturating_add(param.size());
        if end > MAX_ARGUMENT_BYTES || arguments.len() == MAX_ARGUMENTS || param.size() == 0 {
            let limits =
                format!("at most {MAX_ARGUMENTS} parameters, none of them empty, of {MAX_ARGUMENT_BYTES} bytes in all");
            return refuse(param.span, format!("a kernel may have {limits}"));
        }
        let lengths = param.dimensions.iter().copied().chain(param.vector.map(|vector| vector.count().into()));
        arguments.push(Argument {
            name: unit.module[param.name].to_owned(),
            ty: lengths.fold(param.ty.to_string()[1..].to_owned(), |ty, length| format!("{ty}[{length}]")),
            kind: ArgumentKind::Bytes,
            offset: offset as u32,
            size: param.size() as u32,
            align: param.alignment(),
        });
    }

    let threads = |shape: [u32; 3]| shape.into_iter().fold(1, u32::saturating_mul);
    let (mut required_block, mut max_threads, mut blame) = (options.block, MAX_THREADS, kernel.span);
    let mut cluster = Cluster { shape: options.cluster, ..Cluster::default() };
    for &(directive, span) in &kernel.signature.directives {
        match directive {
            Tuning::MaxThreads(shape) if threads(shape) < max_threads => (max_threads, blame) = (threads(shape), span),
            Tuning::RequiredThreads(shape) => {
                if let Some(other) = required_block.replace(shape).filter(|&other| other != shape) {
                    return refuse(span, format!("this kernel cannot run in blocks of {other:?}"));
                }
            }
            Tuning::RequiredBlocksPerCluster(shape) => {
                if let Some(other) = cluster.shape.replace(shape).filter(|&other| other != shape) {
                    return refuse(span, format!("this kernel cannot run in clusters of {other:?}"));
                }
            }
            Tuning::MaxClusterRank(blocks) => cluster.max_blocks = Some(blocks),
            Tuning::ExplicitCluster => cluster.required = true,
            Tuning::BlocksAreClusters => cluster.counted_by_grid = true,
            _ => {}
        }
    }
    let (blocks, max_blocks) = (cluster.blocks(), cluster.max_blocks.unwrap_or(u32::MAX).min(MAX_THREADS / 32));
    if !(1..=max_blocks.max(1)).contains(&blocks) {
        return refuse(kernel.span, format!("this kernel's clusters have 1 to {max_blocks} blocks, not {blocks}"));
    }
    let room = cluster.block_threads(MAX_THREADS);
    if let Some(shape) = required_block.filter(|&shape| blocks > 1 && threads(shape) > room) {
        let limit = format!("a cluster runs as one workgroup of at most {MAX_THREADS} threads");
        return refuse(kernel.span, format!("{limit}, so it cannot have {blocks} blocks of {shape:?}"));
    }
    max_threads = max_threads.min(room);
    if let Some(shape) = required_block.filter(|&shape| !(1..=max_threads).contains(&threads(shape))) {
        return refuse(
            blame,
            format!("this kernel's blocks have 1 to {max_threads} threads, so they cannot be {shape:?}"),
        );
    }

    Ok(Kernel {
        name: name.to_owned(),
        arguments,
        hidden_arguments: Vec::new(),
        shared_bytes: 0,
        scratch_bytes: 0,
        local_bytes: 0,
        required_block,
        max_threads: required_block.map_or(max_threads, threads),
        cluster,
        flattened: false,
        subgroup_size: None,
        strategy: Strategy::Direct,
        strategy_reason: String::new(),
        capabilities: Capabilities::empty(),
    })
}
