//! The block's sixteen barriers, which count whole warps, the cluster's barrier, and barrier objects in shared memory.

use std::ops::Range;

use ptx_parser::{BarrierReduction, Instruction, MbarrierLayout, forms};

use super::unsupported;
use crate::block::{Barrier, Block, Mbarrier};
use crate::program::Operand;
use crate::thread::{Arrival, State};
use crate::{Error, Result};

impl Block<'_> {
    pub(super) fn barrier(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        let (barrier, threads, vote, aligned, waits) = match *instruction {
            BarSync(i) => (i.barrier, i.threads, None, true, true),
            BarArrive(i) => (i.barrier, Some(i.threads), None, true, false),
            BarRed(i) => (i.barrier, i.threads, Some(i.c), true, true),
            BarrierSync(i) => (i.barrier, i.threads, None, i.aligned, true),
            BarrierArrive(i) => (i.barrier, Some(i.threads), None, i.aligned, false),
            BarrierRed(i) => (i.barrier, i.threads, Some(i.c), i.aligned, true),
            BarrierClusterArrive(_) => {
                self.thread_mut().arrivals += 1;
                return Ok(());
            }
            BarrierClusterWait(_) => {
                self.thread_mut().state = State::AtCluster;
                return Ok(());
            }
            _ => return self.mbarrier(instruction),
        };
        let (barrier, threads) = (self.word(barrier) as usize, threads.map(|threads| self.word(threads)));
        if barrier >= 16 || threads.is_some_and(|threads| threads % 32 != 0) {
            return Err(Error::Undefined("a barrier's number or count is out of range".into()));
        }
        let barrier = 16 * self.rank() as usize + barrier;
        let vote = vote.is_some_and(|vote| self.is_true(vote.id));
        self.thread_mut().state = State::AtBarrier(Arrival { barrier, threads, aligned, waits, vote });
        Ok(())
    }

    /// Counts the warp at a barrier, if all of its live threads are there.
    pub(crate) fn arrive_as_warp(&mut self, warp: Range<usize>) -> Result<()> {
        let live = self.live(warp);
        let arrival = |&index: &usize| {
            if let State::AtBarrier(arrival) = self.threads[index].state { Some(arrival) } else { None }
        };
        let Some(arrivals) = live.iter().map(arrival).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()) else {
            return Ok(());
        };
        for (&index, arrival) in live.iter().zip(&arrivals) {
            if arrival.barrier != arrivals[0].barrier
                || arrival.aligned && !self.threads[index].is_with(&self.threads[live[0]])
            {
                self.current = index;
                return Err(Error::Undefined("a warp's threads are at different barriers".into()));
            }
            self.threads[index].state = if arrival.waits { State::Counted(arrival.barrier) } else { State::Running };
        }
        let barrier = &mut self.barriers[arrivals[0].barrier];
        barrier.warps += 1;
        barrier.expected = arrivals[0].threads.filter(|&threads| threads > 0);
        barrier.voters += live.len() as u32;
        barrier.votes += arrivals.iter().filter(|arrival| arrival.vote).count() as u32;
        self.complete_barriers();
        Ok(())
    }

    /// Releases the threads at each barrier that has its count, or that waits for exited threads only.
    pub(crate) fn complete_barriers(&mut self) {
        for number in 0..self.barriers.len() {
            let is_counted = |state| matches!(state, State::Counted(at) if at == number);
            let Barrier { warps, expected, voters, votes } = self.barriers[number];
            let block = self.threads.chunks(self.block_stride()).nth(number / 16).unwrap_or_default();
            let everyone = || block.iter().all(|thread| !thread.is_live() || is_counted(thread.state));
            if warps == 0 || !(expected.is_some_and(|threads| 32 * warps >= threads) || everyone()) {
                continue;
            }
            self.barriers[number] = Barrier::default();
            for index in 0..self.threads.len() {
                if is_counted(self.threads[index].state) {
                    self.current = index;
                    self.release(voters, votes);
                }
            }
        }
    }

    pub(crate) fn complete_cluster_barrier(&mut self) {
        let live = self.threads.iter().filter(|thread| thread.is_live());
        let phases = live.map(|thread| thread.arrivals).min().unwrap_or(0);
        for thread in self
            .threads
            .iter_mut()
            .filter(|thread| matches!(thread.state, State::AtCluster) && thread.arrivals <= phases)
        {
            thread.state = State::Running;
        }
    }

    fn release(&mut self, voters: u32, votes: u32) {
        if let Instruction::BarRed(forms::BarRed { d, op, .. })
        | Instruction::BarrierRed(forms::BarrierRed { d, op, .. }) = self.thread().step(self.program).instruction
        {
            self.write(
                d,
                match op {
                    BarrierReduction::Popc => votes,
                    BarrierReduction::And => u32::from(votes == voters),
                    BarrierReduction::Or => u32::from(votes > 0),
                },
            );
        }
        self.thread_mut().state = State::Running;
    }

    /// A state holds the phase in its lower word, and the pending count in its upper.
    fn mbarrier(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        match *instruction {
            MbarrierInit(i) => self.set_up(i.a, i.count, MbarrierLayout::V0),
            MbarrierInitLayout(i) => self.set_up(i.a, i.count, i.layout),
            MbarrierCheckLayout(i) => {
                let layout = self.object_at(i.a)?.layout;
                self.write(i.p, layout == i.layout);
            }
            MbarrierInval(i) => {
                let (_, address) = self.address(i.a);
                self.mbarriers.remove(&address);
            }
            MbarrierExpectTx(i) => self.await_bytes(i.a, None, i.count, 1)?,
            MbarrierCompleteTx(i) => self.await_bytes(i.a, None, i.count, -1)?,
            MbarrierExpectTxMulticast(i) => self.await_bytes(i.a, Some(i.cta_mask), i.count, 1)?,
            MbarrierCompleteTxMulticast(i) => self.await_bytes(i.a, Some(i.cta_mask), i.count, -1)?,
            MbarrierArrive(i) => self.arrive([i.state, i.a], None, i.count, i.expect_tx, false)?,
            MbarrierArriveDrop(i) => self.arrive([i.state, i.a], None, i.count, i.expect_tx, true)?,
            MbarrierArriveMulticast(i) => self.arrive([i.state, i.a], Some(i.cta_mask), i.count, i.expect_tx, false)?,
            MbarrierArriveDropMulticast(i) => {
                self.arrive([i.state, i.a], Some(i.cta_mask), i.count, i.expect_tx, true)?
            }
            MbarrierTestWait(forms::MbarrierTestWait { p, a, phase, .. })
            | MbarrierTryWait(forms::MbarrierTryWait { p, a, phase, .. }) => self.test(p, a, phase)?,
            // Nothing that is interpreted makes a report, so the conditional phase is the primary one.
            MbarrierTestWaitPhase(forms::MbarrierTestWaitPhase { p, reported, report, a, phase, .. })
            | MbarrierTryWaitPhase(forms::MbarrierTryWaitPhase { p, reported, report, a, phase, .. }) => {
                self.test(p, a, phase)?;
                reported.into_iter().chain(report).for_each(|nothing| self.write(nothing, 0u32));
            }
            MbarrierPendingCount(forms::MbarrierPendingCount { d, state, .. })
            | MbarrierPendingCountLayout(forms::MbarrierPendingCountLayout { d, state, .. }) => {
                let state = self.bits(state);
                self.write(d, state >> 32);
            }
            _ => return unsupported(),
        }
        Ok(())
    }

    fn set_up(&mut self, object: Operand, count: Operand, layout: MbarrierLayout) {
        let ((_, address), count) = (self.address(object), self.word(count));
        self.mbarriers.insert(address, Mbarrier { expected: count, pending: count, bytes: 0, phase: 0, layout });
    }

    fn await_bytes(&mut self, object: Operand, mask: Option<Operand>, count: Operand, sign: i64) -> Result<()> {
        let bytes = sign * i64::from(self.word(count));
        self.multicast([object], mask)
            .into_iter()
            .try_for_each(|[(_, address)]| self.count_down(address, 0, 0, bytes).map(drop))
    }

    fn arrive(
        &mut self,
        [state, object]: [Operand; 2],
        mask: Option<Operand>,
        count: Option<Operand>,
        expects_bytes: bool,
        drops: bool,
    ) -> Result<()> {
        let count = count.map_or(1, |count| self.word(count));
        let (arrivals, bytes) = if expects_bytes { (1, count) } else { (count, 0) };
        for [(_, address)] in self.multicast([object], mask) {
            let before = self.count_down(address, arrivals, if drops { arrivals } else { 0 }, bytes.into())?;
            self.write(state, before);
        }
        Ok(())
    }

    fn test(&mut self, result: Operand, object: Operand, phase: Operand) -> Result<()> {
        let (current, asked) = (self.object_at(object)?.phase, self.word(phase));
        self.write(result, current % 2 != asked % 2);
        Ok(())
    }

    fn object_at(&mut self, operand: Operand) -> Result<&mut Mbarrier> {
        let (_, address) = self.address(operand);
        self.object(address)
    }

    fn object(&mut self, address: u64) -> Result<&mut Mbarrier> {
        self.mbarriers.get_mut(&address).ok_or(Error::Undefined("a barrier object that is not set up".into()))
    }

    /// Gives the state before. The `dropped` arrivals are not expected in later phases.
    pub(super) fn count_down(&mut self, address: u64, arrivals: u32, dropped: u32, bytes: i64) -> Result<u64> {
        let object = self.object(address)?;
        let before = u64::from(object.pending) << 32 | u64::from(object.phase);
        object.pending = object.pending.checked_sub(arrivals).ok_or(Error::Undefined("too many arrivals".into()))?;
        object.expected -= dropped;
        object.bytes += bytes;
        if object.pending == 0 && object.bytes == 0 {
            (object.pending, object.phase) = (object.expected, object.phase + 1);
        }
        Ok(before)
    }
}
