//! A GPU compiler's assembly as a graph of blocks, with what each instruction costs and does.

use crate::number_after;

/// The entry comes first.
pub type Listing = Vec<Block>;

#[derive(Clone, Default)]
pub struct Block {
    pub instructions: Vec<Instruction>,
    pub successors: Vec<usize>,
}

#[derive(Clone)]
pub struct Instruction {
    pub text: String,
    /// One for each pass through a unit as wide as the GPU's, and none for a wait or a hint.
    pub slots: usize,
    /// None if it only repeats an earlier instruction for further lanes.
    pub action: Option<Action>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// Reads this many bytes of global memory for each thread.
    Load(usize),
    Store(usize),
    SharedStore,
    Barrier,
    Call,
    Other,
}

/// Reads Intel's assembly, for a GPU whose units have this many lanes.
pub fn intel(assembly: &str, unit_lanes: usize) -> Listing {
    let mut blocks = Listing::new();
    for line in assembly.lines() {
        let code = line.split("//").next().unwrap_or_default().trim();
        if let Some((_, successors)) = line.split_once("Succs:{") {
            let successors = successors.split(',').filter_map(|name| number_after(name, "B")).collect();
            blocks.push(Block { successors, ..Block::default() });
        } else if let Some(block) = blocks.last_mut().filter(|_| !code.is_empty() && !code.ends_with(':'))
            // Padding follows the end of the thread.
            && !last_text(block).contains("{EOT")
        {
            block.instructions.push(intel_instruction(code, unit_lanes));
        }
    }
    blocks
}

fn intel_instruction(code: &str, unit_lanes: usize) -> Instruction {
    let opcode = code.split_whitespace().find(|word| !word.starts_with('(')).unwrap_or_default();
    let (lanes, first_lane) = code.split_once("|M").map_or((None, None), |(before, after)| {
        (before.rsplit('(').next().and_then(|lanes| lanes.parse().ok()), number_after(after, ""))
    });
    let lanes: usize = lanes.unwrap_or(1);
    let has_address_for_each_lane = code.contains("r[a0") && code.contains("]<1,0>");
    let slots = match opcode {
        "nop" | "sync.nop" | "sync.allrd" | "sync.allwr" => 0,
        "goto" | "goto.b" | "join" | "if" | "else" | "endif" | "while" | "break" => 1,
        // The matrix unit takes one row at a time.
        _ if opcode.starts_with("dpas") => number_after(opcode, "x").unwrap_or(1),
        _ if has_address_for_each_lane => lanes,
        _ => lanes.div_ceil(unit_lanes),
    };
    let bytes = || {
        let data = opcode.split('.').nth(2).unwrap_or_default();
        number_after(data, "d").unwrap_or(0) / 8 * number_after(data, "x").unwrap_or(1)
    };
    // Arguments and spills have addresses of 32 bits.
    let is_global = opcode.contains(".a64");
    let action = match opcode {
        _ if opcode.starts_with("load.ugm") && is_global => Action::Load(bytes()),
        _ if opcode.starts_with("store.ugm") && is_global => Action::Store(bytes()),
        _ if opcode.starts_with("store.slm") => Action::SharedStore,
        "sync.bar" => Action::Barrier,
        "call" | "calla" => Action::Call,
        _ => Action::Other,
    };
    Instruction { text: code.into(), slots, action: first_lane.is_none_or(|lane| lane == 0).then_some(action) }
}

/// Reads Mesa's assembly for AMD, for waves of this many lanes.
pub fn amd(assembly: &str, lanes: usize) -> Listing {
    let (mut blocks, mut labels) = (vec![Block::default()], Vec::new());
    for line in assembly.lines() {
        let code = line.split(';').next().unwrap_or_default().trim();
        if let Some(label) = code.strip_suffix(':').filter(|label| label.starts_with("BB")) {
            labels.push((label, blocks.len()));
            blocks.push(Block::default());
        } else if let Some(block) = blocks.last_mut().filter(|_| line.starts_with('\t')) {
            block.instructions.push(amd_instruction(code, lanes));
            if code.contains("branch") || code == "s_endpgm" {
                blocks.push(Block::default());
            }
        }
    }
    let count = blocks.len();
    for (index, block) in blocks.iter_mut().enumerate() {
        let last = last_text(block);
        let target = labels.iter().find(|(label, _)| last.split(' ').nth(1) == Some(label)).map(|label| label.1);
        let goes_on = !last.starts_with("s_branch") && last != "s_endpgm" && index + 1 < count;
        block.successors = target.into_iter().chain(goes_on.then_some(index + 1)).collect();
    }
    run_one_arm(&mut blocks);
    blocks
}

fn last_text(block: &Block) -> &str {
    block.instructions.last().map_or("", |instruction| &instruction.text)
}

/// A wave skips each arm of a branch that none of its lanes takes, but never both.
fn run_one_arm(blocks: &mut Listing) {
    let may_skip = |block: &Block| last_text(block).starts_with("s_cbranch_execz");
    let inverts_lanes = |Instruction { text, .. }: &Instruction| {
        ["s_and_not1_wrexec", "s_and_not1_b32 exec", "s_and_not1_b64 exec"].iter().any(|start| text.starts_with(start))
    };
    for index in 0..blocks.len() {
        let Some(&next) = blocks[index].successors.first().filter(|_| may_skip(&blocks[index])) else { continue };
        if may_skip(&blocks[next]) && blocks[next].instructions.iter().any(inverts_lanes) {
            blocks[index].successors[0] = blocks.len();
            blocks.push(Block { successors: vec![next + 1], ..blocks[next].clone() });
        }
    }
}

fn amd_instruction(code: &str, lanes: usize) -> Instruction {
    const HINTS: [&str; 5] = ["s_waitcnt", "s_delay_alu", "s_clause", "s_nop", "s_set_inst_prefetch"];
    let opcode = code.split(' ').next().unwrap_or_default();
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| opcode.starts_with(prefix));
    let slots = if is(&["s_"]) { usize::from(!is(&HINTS)) } else { lanes / 32 };
    let bits = opcode.rsplit(|letter: char| !letter.is_ascii_digit()).next().and_then(|bits| bits.parse().ok());
    let action = match bits.unwrap_or(0) / 8 {
        bytes if is(&["global_load", "s_load"]) => Action::Load(bytes),
        bytes if is(&["global_store"]) => Action::Store(bytes),
        _ if is(&["ds_store"]) => Action::SharedStore,
        _ if is(&["s_barrier"]) => Action::Barrier,
        _ => Action::Other,
    };
    Instruction { text: code.into(), slots, action: Some(action) }
}
