//! Finds the hot code in a listing, and what it costs on its fast path.
//!
//! The fast path is the cheapest route that does the source's work. A slow path is a detour, so it is never on it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use super::listing::{Action, Block, Instruction, Listing};
use crate::work::{Event, Hot};

impl Event {
    fn amount_in(self, instruction: &Instruction) -> usize {
        match (self, instruction.action) {
            (Self::BytesLoaded, Some(Action::Load(bytes))) | (Self::BytesStored, Some(Action::Store(bytes))) => bytes,
            (Self::SharedStores, Some(Action::SharedStore)) | (Self::Barriers, Some(Action::Barrier)) => 1,
            (Self::Mentions(texts), Some(_)) => texts.iter().any(|text| instruction.text.contains(text)).into(),
            _ => 0,
        }
    }
}

/// The fast path through the hot code.
pub struct Route {
    pub blocks: Vec<usize>,
    /// How many of the source's iterations it does.
    pub iterations: f64,
    /// For each of them.
    pub slots: f64,
    /// It meets a call or a further loop, whose cost is not all counted.
    pub is_incomplete: bool,
}

impl Hot {
    pub fn route(self, listing: &Listing) -> Option<Route> {
        let amount = |block: usize, event: Event| {
            listing[block].instructions.iter().map(|instruction| event.amount_in(instruction)).sum::<usize>()
        };
        match self {
            Self::Loop(event, each) => {
                let has_event = |block: usize| amount(block, event) > 0;
                let rounds = (0..listing.len()).filter(|&block| has_event(block)).filter_map(|start| {
                    let blocks =
                        cheapest(listing, start, |_, _| 0, |block, _| listing[block].successors.contains(&start))?;
                    let total: usize = blocks.iter().map(|&block| amount(block, event)).sum();
                    Some(Route::new(listing, blocks, total as f64 / each as f64, has_event))
                });
                // Where there is a loop for the remainder too, the unrolled one is the cheaper.
                rounds.min_by(|a, b| a.slots.total_cmp(&b.slots))
            }
            Self::Kernel(events) => {
                let sequence = Vec::from_iter(events.iter().flat_map(|&(event, amount)| vec![event; amount]));
                let advance = |block: &Block, done: usize| {
                    block.instructions.iter().fold(done, |done, instruction| {
                        done + sequence.get(done).map_or(0, |event| event.amount_in(instruction))
                    })
                };
                let is_end = |block: usize, done| listing[block].successors.is_empty() && done >= sequence.len();
                let has_event = |block: usize| events.iter().any(|&(event, _)| amount(block, event) > 0);
                Some(Route::new(listing, cheapest(listing, 0, advance, is_end)?, 1.0, has_event))
            }
        }
    }
}

impl Route {
    fn new(listing: &Listing, blocks: Vec<usize>, iterations: f64, has_event: impl Fn(usize) -> bool) -> Self {
        let calls = |block: usize| listing[block].instructions.iter().any(|it| it.action == Some(Action::Call));
        let is_met_once = |block: usize| blocks.iter().filter(|&&other| other == block).count() == 1;
        let is_incomplete =
            blocks.iter().any(|&block| calls(block) || is_met_once(block) && is_on_cycle(listing, block, &has_event));
        let total: usize = blocks.iter().map(|&block| slots(&listing[block])).sum();
        Self { blocks, iterations, slots: total as f64 / iterations, is_incomplete }
    }
}

fn slots(block: &Block) -> usize {
    block.instructions.iter().map(|instruction| instruction.slots).sum()
}

/// The cheapest blocks from `start` to an end. Each block advances a count of progress, which the end may ask about.
fn cheapest(
    listing: &Listing,
    start: usize,
    advance: impl Fn(&Block, usize) -> usize,
    is_end: impl Fn(usize, usize) -> bool,
) -> Option<Vec<usize>> {
    let mut open = BinaryHeap::from([Reverse((slots(&listing[start]), 0, vec![start]))]);
    let mut seen = HashSet::new();
    while let Some(Reverse((cost, progress, blocks))) = open.pop() {
        let block = *blocks.last()?;
        let progress = advance(&listing[block], progress);
        if is_end(block, progress) {
            return Some(blocks);
        }
        if seen.insert((block, progress)) {
            for &next in &listing[block].successors {
                open.push(Reverse((cost + slots(&listing[next]), progress, [&blocks[..], &[next]].concat())));
            }
        }
    }
    None
}

fn is_on_cycle(listing: &Listing, start: usize, avoid: impl Fn(usize) -> bool) -> bool {
    let (mut open, mut seen) = (vec![start], HashSet::new());
    while let Some(block) = open.pop() {
        if !avoid(block) {
            open.extend(listing[block].successors.iter().filter(|&&next| seen.insert(next)));
        }
    }
    seen.contains(&start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::listing;

    fn measure(hot: Hot, code: &str) -> (f64, bool) {
        let lines = code.split(", then ").flat_map(str::lines).map(str::trim);
        let lines = lines.map(|line| if line.ends_with(':') { format!("{line}\n") } else { format!("\t{line}\n") });
        let route = hot.route(&listing::amd(&String::from_iter(lines), 32)).unwrap();
        (route.slots, route.is_incomplete)
    }

    #[test]
    fn an_unrolled_loop_counts_for_each_iteration_and_without_its_slow_path() {
        let code = "BB0:, then global_load_b32, then v_add, then s_cbranch_scc1 BB0
            BB1:, then global_load_b128, then s_waitcnt, then v_add, then s_cbranch_execz BB3
            BB2:, then v_mul, then v_mul, then v_mul
            BB3:, then s_cbranch_scc1 BB1, then s_endpgm";
        assert_eq!(measure(Hot::Loop(Event::BytesLoaded, 4), code), (1.0, false));
    }

    #[test]
    fn one_arm_of_a_branch_runs_and_a_bounds_check_skips_nothing() {
        let code = "BB0:, then s_cbranch_execz BB5
            BB1:, then s_cbranch_execz BB3, then v_add, then v_add
            BB3:, then s_and_not1_b32 exec_lo, s0, exec_lo, then s_cbranch_execz BB4, then v_a, then v_b, then v_c
            BB4:, then global_store_b32
            BB5:, then s_endpgm";
        assert_eq!(measure(Hot::Kernel(&[(Event::BytesStored, 4)]), code), (8.0, false));
    }

    #[test]
    fn a_loop_within_the_iteration_is_reported() {
        let code = "BB0:, then s_barrier\nBB1:, then s_cbranch_scc1 BB1, then s_cbranch_scc1 BB0, then s_endpgm";
        assert_eq!(measure(Hot::Loop(Event::Barriers, 1), code), (3.0, true));
    }
}
