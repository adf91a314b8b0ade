//! Runs pieces of PTX in batches, on two warps that have different data.

use fastrand::Rng;
use ptx::Capabilities;
use runtime::{Config, Context, Device, Launch};

/// The bytes of input, of output and of shared memory that a warp has for each probe.
pub const AREA: usize = 4096;
const WARPS: usize = 2;
const PER_KERNEL: usize = 8;
/// What a crowded launch leaves: enough for shuffles without subgroups, and too little for anything else.
const KEPT: u32 = 3584;

/// A target whose matrix units any device can run.
pub const SIMULATED_UNITS: Capabilities =
    Capabilities::MATRIX_UNITS.union(Capabilities::MATRIX_UNITS_FOR_BF16).union(Capabilities::SIMULATED_MATRIX_UNITS);

/// How matrix operations are made to be done.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// As is best for the device.
    Own,
    /// As on a GPU without matrix units.
    Staged,
    /// As on one with them.
    Units,
    /// With all of the shared memory given to the launch.
    Crowded,
}

/// PTX for one warp, which reads at `%in` and writes at `%out`. It may use `%lane`, `%at` and the memory at `%shared`.
#[derive(Default)]
pub struct Probe {
    pub name: String,
    pub code: String,
    pub input: Vec<u8>,
    pub expected: Vec<u8>,
}

impl Probe {
    /// Declares registers of `size` bytes, and gives them as a vector.
    pub fn declare(&mut self, name: &str, size: usize, count: usize) -> String {
        self.code += &format!(".reg .b{} %{name}<{count}>;\n", 8 * size);
        format!("{{{}}}", Vec::from_iter((0..count).map(|nth| format!("%{name}{nth}"))).join(", "))
    }

    /// Declares registers, and gives each lane its share of `bytes` in them.
    pub fn load(&mut self, name: &str, size: usize, bytes: &[u8]) -> String {
        let (start, each) = (self.input.len(), bytes.len() / 32);
        let vector = self.declare(name, size, each / size);
        self.code += &format!("mad.wide.u32 %at, %lane, {each}, %in;\n");
        for nth in 0..each / size {
            self.code += &format!("ld.global.b{} %{name}{nth}, [%at+{}];\n", 8 * size, start + nth * size);
        }
        self.input.extend(bytes);
        vector
    }

    /// Expects each lane to have its share of `bytes` in those registers.
    pub fn expect(&mut self, name: &str, size: usize, bytes: &[u8]) {
        let (start, each) = (self.expected.len(), bytes.len() / 32);
        self.code += &format!("mad.wide.u32 %at, %lane, {each}, %out;\n");
        for nth in 0..each / size {
            self.code += &format!("st.global.b{} [%at+{}], %{name}{nth};\n", 8 * size, start + nth * size);
        }
        self.expected.extend(bytes);
    }
}

fn kernel(batch: &[[Probe; WARPS]]) -> String {
    let step = format!("add.u64 %in, %in, {0};\nadd.u64 %out, %out, {0};", WARPS * AREA);
    let probes: String = batch.iter().map(|[probe, ..]| format!("{{\n{}}}\n{step}\n", probe.code)).collect();
    format!(
        ".version 8.7\n.target sm_90\n.address_size 64
        .extern .shared .align 32 .b8 scratch[];
        .entry probes(.param .u64 input, .param .u64 output) {{
        .reg .b64 %in, %out, %at;
        .reg .b32 %lane, %warp, %shared;
        mov.u32 %lane, %laneid;
        mov.u32 %warp, %tid.y;
        mov.u32 %shared, scratch;
        ld.param.u64 %in, [input];
        ld.param.u64 %out, [output];
        mad.wide.u32 %in, %warp, {AREA}, %in;
        mad.wide.u32 %out, %warp, {AREA}, %out;
        mad.lo.u32 %shared, %warp, {AREA}, %shared;
        {probes}}}"
    )
}

/// `make` also gets the case's number. Its code must not depend on chance.
fn probes<C>(cases: &[C], make: impl Fn(&C, usize, &mut Rng) -> Probe) -> Vec<[Probe; WARPS]> {
    assert!(!cases.is_empty());
    let mut random = Rng::with_seed(1);
    cases.iter().zip(0..).map(|(case, nth)| [(); WARPS].map(|()| make(case, nth, &mut random))).collect()
}

/// Runs a probe for each case on each device, and records under `name` which instructions that covers.
pub fn check<C>(name: &str, cases: Vec<C>, make: impl Fn(&C, usize, &mut Rng) -> Probe) {
    harness::coverage::covers(name, probes(&cases, &make).chunks(PER_KERNEL).map(kernel));
    check_in(Way::Own, cases, make);
}

pub fn check_in<C>(way: Way, cases: Vec<C>, make: impl Fn(&C, usize, &mut Rng) -> Probe) {
    let test = || {
        let probes = probes(&cases, make);
        let device = Device::select(None).unwrap();
        let target = match way {
            Way::Own | Way::Crowded => None,
            Way::Staged => Some(device.info().target.without(Capabilities::CPU_VECTORS | Capabilities::MATRIX_UNITS)),
            Way::Units => Some(device.info().target.with(SIMULATED_UNITS)),
        };
        let context = Context::with_config(&device, Config { target, ..Config::default() }).unwrap();
        let shared = if way == Way::Crowded { device.info().shared_bytes - KEPT } else { (WARPS * AREA) as u32 };
        let failures = Vec::from_iter(probes.chunks(PER_KERNEL).flat_map(|batch| failures(&context, shared, batch)));
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    };
    match way {
        Way::Own | Way::Crowded => harness::on_each_device(|_| test()),
        // Intel's driver for CPUs takes minutes to build so many accesses to a stage.
        Way::Staged | Way::Units => harness::on_device(harness::Device::Pocl, test),
    }
}

fn failures(context: &Context, shared_bytes: u32, batch: &[[Probe; WARPS]]) -> Vec<String> {
    let module = ptx::Module::new(vec![kernel(batch).as_str().into()]).unwrap();
    harness::validate(&module.translate(&ptx::Options::default()).unwrap().spirv_bytes());
    let kernel = context.load(module).unwrap().kernel("probes").unwrap();
    let probes = batch.as_flattened();
    let mut input = vec![0; probes.len() * AREA];
    for (probe, area) in probes.iter().zip(input.chunks_mut(AREA)) {
        area[..probe.input.len()].copy_from_slice(&probe.input);
    }
    let stream = context.stream().unwrap();
    let (input, output) = (stream.upload(&input).unwrap(), context.zeroed(input.len() as u64).unwrap());
    let launch = Launch::new([1; 3], [32, WARPS as u32, 1]).with_shared(shared_bytes);
    // SAFETY: The kernel stays within its buffers.
    unsafe { stream.launch(&kernel, &launch, &[input.as_argument(), output.as_argument()]) }.unwrap();
    let output = stream.download(&output).unwrap();
    let failure = |(probe, area): (&Probe, &[u8])| {
        let expected = |at| probe.expected.get(at).copied().unwrap_or(0);
        let at = (0..AREA).find(|&at| area[at] != expected(at))?;
        Some(format!("{}: byte {at} is {:#04x}, not {:#04x}", probe.name, area[at], expected(at)))
    };
    probes.iter().zip(output.chunks(AREA)).filter_map(failure).collect()
}
