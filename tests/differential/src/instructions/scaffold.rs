//! What instructions need around them if they do more than compute: memory, member masks, barriers.

use ptx_parser::{Effects, Instruction, ScalarType, StateSpace, forms};

use super::batch::{BLOCK, CELL};
use super::opcodes::{arrives_elsewhere, register_type};
use super::probe::{Builder, Sources};

/// The text of the operands that a scaffold decides, by name.
pub type Given = Vec<(&'static str, String)>;

pub fn given<const N: usize>(operands: [(&'static str, &str); N]) -> Given {
    operands.into_iter().map(|(name, text)| (name, text.to_owned())).collect()
}

/// The register with the address of the thread's cell in a state space.
fn cell(space: StateSpace) -> &'static str {
    match space.canonical() {
        StateSpace::Global => "%global",
        StateSpace::Local => "%local",
        StateSpace::Const => "%const",
        StateSpace::Param => "%param",
        _ => "%shared",
    }
}

impl Builder<'_> {
    /// Fills in `before` and `after`. Gives `None` if the opcode cannot be probed.
    pub fn scaffold(&mut self) -> Option<Given> {
        use Instruction::*;
        let form = self.opcode.form();
        let instruction = Instruction::new(&self.opcode, std::iter::repeat(()));
        if matches!(form.family, "integer" | "logic" | "float" | "compare" | "convert" | "narrow" | "video")
            || matches!(instruction, Mov(_) | MovPack(_) | MovUnpack(_))
        {
            return Some(Vec::new());
        } else if self.sources == Sources::Constant {
            return None;
        }
        match instruction {
            Ld(i) if i.space == Some(StateSpace::ParamFunc) => None,
            St(i) if i.space.map(StateSpace::canonical) == Some(StateSpace::Param) => None,
            Ld(i) if i.nc => Some(self.hinted("[%uniform+32]")),
            Ldu(_) => Some(self.hinted("[%uniform+32]")),
            Ld(forms::Ld { ty, vector, space, .. })
            | St(forms::St { ty, vector, space, .. })
            | Atom(forms::Atom { ty, vector, space, .. })
            | Red(forms::Red { ty, vector, space, .. }) => {
                Some(self.access(ty, vector.map_or(1, |v| v.count()), space))
            }
            Cvta(i) if i.ty == ScalarType::U64 => Some(self.conversion(i.space, i.to)),
            Isspacep(_) => Some(self.any_pointer()),
            Prefetch(i) if !i.tensormap => {
                Some(given([("a", &format!("[{}]", cell(i.space.unwrap_or(StateSpace::Global))))]))
            }
            Prefetchu(_) | Applypriority(_) => Some(given([("a", "[%uniform]")])),
            Discard(_) => Some(given([("a", "[%spare]")])),
            CreatepolicyRange(_) => Some(given([("a", "[%uniform]"), ("primary_size", "128"), ("total_size", "256")])),
            CreatepolicyFractional(_) | CreatepolicyCvt(_) => Some(given([("fraction", "0.5"), ("property", "0")])),
            Nanosleep(_) | Pmevent(_) => Some(given([("time", "20"), ("a", "3")])),
            Membar(_) | MembarProxy(_) | Fence(_) | FenceProxy(_) | FenceRestricted(_) | FenceMbarrierInit(_) => {
                Some(Vec::new())
            }
            FenceAlias(_) | FenceAliasReads(_) | FenceClusterReads(_) => Some(Vec::new()),
            FenceTensormap(_) => Some(given([("a", "[%uniform]")])),
            Mapa(forms::Mapa { ty, space, .. }) | Getctarank(forms::Getctarank { ty, space, .. }) => {
                self.in_cluster(ty, space)
            }
            BarrierClusterArrive(_) => {
                self.after += "barrier.cluster.wait;";
                Some(Vec::new())
            }
            BarrierClusterWait(_) => {
                self.before += "barrier.cluster.arrive; ";
                Some(Vec::new())
            }
            // These must go to another block, which the file tests have.
            CpAsyncBulkLoad(i) if i.from != StateSpace::Global || i.multicast.is_some() => None,
            StAsync(forms::StAsync { completion: true, .. }) | RedAsync(forms::RedAsync { completion: true, .. }) => {
                None
            }
            CpAsyncBulkLoad(i) => Some(self.bulk(ScalarType::B64, [i.to, i.from])),
            CpAsyncBulkStore(i) => Some(self.bulk(ScalarType::B64, [i.to, i.from])),
            CpReduceAsyncBulkGlobal(i) => Some(self.bulk(i.ty, [i.to, i.from])),
            StAsync(i) => Some(self.asynchronous(i.ty, i.ty.bytes() * i.vector.map_or(1, |v| v.count()), i.space)),
            RedAsync(i) => Some(self.asynchronous(i.ty, i.ty.bytes(), i.space)),
            StBulk(i) => Some([given([("size", "8")]), self.asynchronous(ScalarType::B64, 16, i.space)].concat()),
            Griddepcontrol(_) | CpAsyncCommitGroup(_) | CpAsyncWaitGroup(_) | CpAsyncWaitAll(_) => Some(Vec::new()),
            BarSync(_) | BarArrive(_) | BarRed(_) | BarrierSync(_) | BarrierArrive(_) | BarrierRed(_) => {
                Some(self.barrier())
            }
            Ldmatrix(forms::Ldmatrix { space, .. }) | LdmatrixWiden(forms::LdmatrixWiden { space, .. }) => {
                Some(self.matrix_rows(space, false))
            }
            Stmatrix(i) => Some(self.matrix_rows(i.space, true)),
            MmaScaled(i) => Some(self.scaled_product(i)),
            _ if form.family == "warp" => Some(self.members()),
            _ if form.mnemonic.contains("mbarrier.") => Some(self.mbarrier(instruction)),
            _ => None,
        }
    }

    fn hinted(&mut self, address: &str) -> Given {
        if self.opcode.modifier("cache_hint").is_some() {
            self.before += "createpolicy.fractional.L2::evict_last.b64 %policy, 0.5; ";
        }
        given([("a", address), ("cache_policy", "%policy")])
    }

    /// The access is to the thread's cell, which holds inputs before. Afterwards the outputs show it and its
    /// neighbours.
    fn access(&mut self, ty: ScalarType, count: u32, written: Option<StateSpace>) -> Given {
        let has = |names: &[&str]| names.iter().any(|name| self.opcode.modifier(name).is_some());
        let atomic = self.opcode.form().family == "atomic";
        let (element, size) = (ty.bytes(), ty.bytes() * count);
        let only_global =
            has(&["mmio", "l1_eviction", "l2_eviction", "cache_hint", "prefetch"]) || size > 16 || atomic && count > 1;
        let reachable = if only_global {
            1
        } else if atomic || has(&["order"]) {
            2
        } else {
            3
        };
        let space = written
            .unwrap_or([StateSpace::Global, StateSpace::Shared, StateSpace::Local][self.random.usize(..reachable)]);
        let space = if space == StateSpace::SharedCluster { StateSpace::Shared } else { space.canonical() };
        let (base, plain, offset) = (cell(space), register_type(ty.bits()), size * self.random.u32(..CELL / size));
        if !matches!(space, StateSpace::Const | StateSpace::Param) {
            let surroundings = offset / 4 * 4..(offset + size).next_multiple_of(4);
            if size < 4 {
                self.before += &format!("st{space}.b32 [{base}+{}], 0x5aa5c33c; ", surroundings.start);
            }
            for at in (offset..offset + size).step_by(element as usize) {
                let input = self.input(ty);
                self.before += &format!("st{space}{plain} [{base}+{at}], {input}; ");
            }
            for at in surroundings.step_by(element as usize) {
                if self.opcode.effects().contains(Effects::WRITES_MEMORY) {
                    let output = self.output(ty.bits());
                    self.after += &format!("ld{space}{plain} {output}, [{base}+{at}]; ");
                }
            }
        }
        if written.is_some() {
            return self.hinted(&format!("[{base}+{offset}]"));
        }
        self.before += &format!("cvta{space}.u64 %pointer, {base}; ");
        self.hinted(&format!("[%pointer+{offset}]"))
    }

    /// A word is loaded through the converted address.
    fn conversion(&mut self, space: StateSpace, to: bool) -> Given {
        let (base, output) = (cell(space), self.output(32));
        if !matches!(space.canonical(), StateSpace::Const | StateSpace::Param) {
            let input = self.input(ScalarType::B32);
            self.before += &format!("st{space}.b32 [{base}+4], {input}; ");
        }
        if to {
            self.before += &format!("cvta{space}.u64 %pointer, {base}; ");
        }
        self.after += &format!("ld{}.b32 {output}, [%pointer+4];", if to { space.to_string() } else { String::new() });
        given([("d", "%pointer"), ("a", if to { "%pointer" } else { base })])
    }

    /// A generic pointer, whose state space may depend on the inputs.
    fn any_pointer(&mut self) -> Given {
        let mut spaces = [StateSpace::Global, StateSpace::Shared, StateSpace::Local, StateSpace::Const];
        self.random.shuffle(&mut spaces);
        for (index, space) in spaces.into_iter().enumerate().take(if self.sources == Sources::Unknown { 4 } else { 1 })
        {
            let guard = if index == 0 { String::new() } else { format!("@{} ", self.input(ScalarType::Pred)) };
            self.before += &format!("{guard}cvta{space}.u64 %pointer, {}; ", cell(space));
        }
        given([("a", "%pointer")])
    }

    /// A word is loaded through the mapped address. Each block is a cluster of its own.
    fn in_cluster(&mut self, ty: ScalarType, space: Option<StateSpace>) -> Option<Given> {
        let address = match (ty, space) {
            (ScalarType::U32, None) => return None,
            (ScalarType::U32, _) => "%t",
            (_, None) => "%pointer",
            _ => "%state",
        };
        self.before += "cvt.u32.u64 %t, %shared; cvta.shared.u64 %pointer, %shared; mov.u64 %state, %shared; ";
        if self.opcode.form().mnemonic == "getctarank" {
            return Some(given([("a", address)]));
        }
        let (input, output) = (self.input(ScalarType::B32), self.output(32));
        self.before += &format!("st.shared.b32 [%shared], {input}; ");
        self.after +=
            &format!("ld{}.b32 {output}, [{address}];", space.map_or(String::new(), |space| space.to_string()));
        Some(given([("d", address), ("a", address), ("rank", "0")]))
    }

    /// Puts inputs in the first `bytes` at an address, and if it `is_shown`, outputs them afterwards.
    fn fill(&mut self, ty: ScalarType, space: StateSpace, offset: u32, bytes: u32, is_shown: bool) {
        let (base, plain) = (cell(space), register_type(ty.bits()));
        for at in (offset..offset + bytes).step_by(ty.bytes() as usize) {
            let input = self.input(ty);
            self.before += &format!("st{space}{plain} [{base}+{at}], {input}; ");
            if is_shown {
                let output = self.output(ty.bits());
                self.after += &format!("ld{space}{plain} {output}, [{base}+{at}]; ");
            }
        }
    }

    /// A barrier object of the thread's own, in `%object`, which expects so many bytes. An output shows that they came.
    fn expect(&mut self, bytes: u32) {
        let output = self.output(1);
        self.before += &format!(
            "{{ .shared .b64 objects[{BLOCK}]; .reg .b64 %object; mov.u64 %object, objects; mad.wide.u32 %object, %thread, 8, %object; \
            mbarrier.init.shared.b64 [%object], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%object], {bytes}; "
        );
        self.after += &format!(
            "mbarrier.try_wait.parity.shared.b64 {output}, [%object], 0, 100000000; mbarrier.inval.shared.b64 [%object]; }} "
        );
    }

    /// From the second half of a cell to the first half of one.
    fn bulk(&mut self, ty: ScalarType, [to, from]: [StateSpace; 2]) -> Given {
        let bytes = CELL / 2;
        match to {
            StateSpace::Global => self.after += "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ",
            _ => self.expect(bytes),
        }
        self.fill(ty, to, 0, bytes, true);
        self.fill(ty, from, bytes, bytes, false);
        self.before += "fence.proxy.async; ";
        let (destination, source) = (format!("[{}]", cell(to)), format!("[{}+{bytes}]", cell(from)));
        let places = given([("destination", &destination), ("source", &source), ("barrier", "[%object]")]);
        let numbers = given([("size", &bytes.to_string()), ("ignore_left", "3"), ("ignore_right", "2")]);
        [places, numbers, self.hinted("")].concat()
    }

    /// A store or a reduction, which goes to global memory if it releases.
    fn asynchronous(&mut self, ty: ScalarType, bytes: u32, written: Option<StateSpace>) -> Given {
        let space =
            if self.opcode.modifier("order") == Some("release") { StateSpace::Global } else { StateSpace::Shared };
        self.before += &format!("cvta{space}.u64 %pointer, {}; ", cell(space));
        self.fill(ty, space, 0, bytes, true);
        given([("a", &format!("[{}]", if written.is_some() { cell(space) } else { "%pointer" }))])
    }

    /// The whole warp, or its two halves side by side.
    fn members(&mut self) -> Given {
        given([("mask", if self.sources == Sources::Mixed && self.random.bool() { "%half" } else { "0xffffffff" })])
    }

    /// Whether barriers really hold threads up is for the random programs to show.
    fn barrier(&mut self) -> Given {
        let (number, threads) = (self.random.u32(1..16).to_string(), BLOCK.to_string());
        self.after += "bar.sync 0;";
        if self.sources == Sources::Unknown {
            return given([("barrier", &number), ("threads", &threads)]);
        }
        self.before += "mov.u32 %count, %ntid.x; shr.u32 %t, %count, 4; ";
        given([("barrier", "%t"), ("threads", "%count")])
    }

    /// Each thread has a barrier object to itself. The outputs show at which later arrivals its phases end.
    fn mbarrier(&mut self, instruction: Instruction<()>) -> Given {
        let has = |name| self.opcode.modifier(name).is_some();
        let expects = has("expect_tx") || self.opcode.form().mnemonic == "mbarrier.expect_tx";
        let (address, phase) =
            (if has("space") { "[%shared]" } else { "[%pointer]" }, if has("parity") { "0" } else { "%state" });
        self.before += "cvta.shared.u64 %pointer, %shared; ";
        if self.opcode.form().mnemonic != "mbarrier.init" {
            self.before +=
                "mbarrier.init.shared.b64 [%shared], 4; mbarrier.arrive.noComplete.shared.b64 %state, [%shared], 1; ";
        }
        match instruction {
            Instruction::MbarrierInval(_) => self.after += "mbarrier.init.shared.b64 [%shared], 3; ",
            Instruction::MbarrierCompleteTx(_) | Instruction::MbarrierCompleteTxMulticast(_) => {
                self.before += "mbarrier.expect_tx.shared.b64 [%shared], 2; "
            }
            Instruction::CpAsyncMbarrierArrive(_) => self.after += "cp.async.wait_all; ",
            _ if expects => self.after += "mbarrier.complete_tx.shared.b64 [%shared], 2; ",
            _ => {}
        }
        for _ in 0..5 {
            let output = self.output(1);
            self.after += &format!(
                "mbarrier.arrive.shared.b64 _, [%shared]; mbarrier.test_wait.parity.shared.b64 {output}, [%shared], 0; "
            );
        }
        self.after += "mbarrier.inval.shared.b64 [%shared];";
        given([
            ("a", address),
            ("count", "2"),
            ("phase", phase),
            ("state", if arrives_elsewhere(&self.opcode) { "_" } else { "%state" }),
            ("time_limit", "20"),
            ("cta_mask", "1"),
        ])
    }
}
