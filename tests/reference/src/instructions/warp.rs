//! Warp operations. A thread offers its operand and waits. Once all members have done so, each takes its result.

use std::ops::Range;

use ptx_parser::{AtomicOp, Instruction, ScalarType, ShuffleMode, VoteMode, forms};

use super::float::{Extremum, each_lane};
use super::memory::update_integer;
use super::unsupported;
use crate::block::Block;
use crate::program::Operand;
use crate::thread::State;
use crate::value::Value;
use crate::{Error, Format, Result};

/// The lanes that have met, each with what it offers.
type Offers = [(u32, Value)];

fn lanes_where(offers: &Offers, condition: impl Fn(u128) -> bool) -> u32 {
    offers.iter().filter(|(_, value)| condition(value.bits)).map(|(lane, _)| 1 << lane).sum()
}

impl Block<'_> {
    pub(super) fn offer(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        use Instruction::*;
        let (operand, mask) = match *instruction {
            Shfl(i) => (Some(i.a), i.mask),
            Vote(i) => (Some(i.a), i.mask),
            Match(i) => (Some(i.a), Some(i.mask)),
            Redux(i) => (Some(i.a), Some(i.mask)),
            BarWarpSync(i) => (None, Some(i.mask)),
            Elect(i) => (None, Some(i.mask)),
            Activemask(_) => (None, None),
            _ => return unsupported(),
        };
        let (value, mask) =
            (operand.map_or(Value::default(), |operand| self.read(operand)), mask.map(|mask| self.word(mask)));
        if !matches!(instruction, Shfl(_)) {
            self.exact(value);
        }
        if mask.is_some_and(|mask| mask >> (self.current % 32) & 1 == 0) {
            return Err(Error::Undefined("a thread that is not in its own mask".into()));
        }
        self.thread_mut().state = State::AtWarp { mask, value };
        Ok(())
    }

    /// Holds the thread until its whole warp is at the instruction.
    pub(super) fn wait_for_warp(&mut self) {
        self.thread_mut().state = State::AtWarp { mask: Some(u32::MAX), value: Value::default() };
    }

    /// Completes each of the warp's operations whose members have all arrived or exited.
    pub(crate) fn meet_in_warp(&mut self, warp: Range<usize>) -> Result<()> {
        for first in warp.clone() {
            let State::AtWarp { mask, .. } = self.threads[first].state else { continue };
            let opcode = self.threads[first].step(self.program).opcode;
            let offer = |index: usize| {
                let thread = &self.threads[index];
                let State::AtWarp { mask: own, value } = thread.state else { return None };
                let other = thread.step(self.program).opcode;
                let alike = other == opcode || other.to_string() == opcode.to_string();
                (own == mask && alike && (mask.is_some() || thread.is_with(&self.threads[first])))
                    .then_some((index as u32 % 32, value))
            };
            let live = self.live(warp.clone()).into_iter();
            let offers: Option<Vec<_>> = match mask {
                Some(mask) => live.filter(|index| mask >> (index % 32) & 1 != 0).map(offer).collect(),
                None => Some(live.filter_map(offer).collect()),
            };
            for &(lane, own) in offers.iter().flatten() {
                self.current = warp.start + lane as usize;
                self.take_result(lane, own, offers.as_deref().unwrap_or_default())?;
                self.thread_mut().state = State::Running;
            }
        }
        Ok(())
    }

    fn take_result(&mut self, lane: u32, own: Value, offers: &Offers) -> Result<()> {
        let (members, equal) = (lanes_where(offers, |_| true), lanes_where(offers, |bits| bits == own.bits));
        let step = self.thread().step(self.program);
        match step.instruction {
            Instruction::Shfl(i) => {
                let source = self.source_lane(i, lane);
                let offered = offers.iter().find(|offer| offer.0 == source.unwrap_or(lane));
                self.write(i.d, offered.map_or(Value::UNSPECIFIED, |offer| offer.1));
                i.p.into_iter().for_each(|p| self.write(p, source.is_some()));
            }
            Instruction::Vote(i) => {
                let ballot = lanes_where(offers, |bits| bits != 0);
                self.write(
                    i.d,
                    match i.mode {
                        VoteMode::All => u32::from(ballot == members),
                        VoteMode::Any => u32::from(ballot != 0),
                        VoteMode::Uni => u32::from(equal == members),
                        VoteMode::Ballot => ballot,
                    },
                );
            }
            Instruction::Match(i) => {
                self.write(i.d, if i.mode == VoteMode::Any || equal == members { equal } else { 0 });
                i.p.into_iter().for_each(|p| self.write(p, equal == members));
            }
            Instruction::Redux(i) if i.ty == ScalarType::F32 => {
                let rule = Extremum { largest: i.op == AtomicOp::Max, nan: i.nan, abs: i.abs, xorsign: false };
                let inputs: Vec<u64> = offers.iter().map(|offer| offer.1.bits as u64).collect();
                self.write(i.d, each_lane(i.ty, |_| rule.of(Format::F32, &inputs)));
            }
            Instruction::Redux(i) => {
                let result = offers.iter().map(|offer| offer.1.bits).reduce(|a, b| update_integer(i.op, i.ty, a, b, 0));
                self.write(i.d, result.unwrap_or_default());
            }
            // The manual allows any member, as long as it is always the same one.
            Instruction::Elect(i) => {
                self.write(i.d, members.trailing_zeros());
                self.write(i.p, lane == members.trailing_zeros());
            }
            Instruction::Activemask(i) => self.write(i.d, members),
            Instruction::Wgmma(i) => self.multiply(i)?,
            instruction if lane == members.trailing_zeros() && step.opcode.form().family == "matrix" => {
                self.matrix_in_warp(instruction, members)?;
            }
            Instruction::TensormapCpFenceproxy(i) => {
                let (to, from, size) = (self.address(i.destination), self.address(i.source), self.word(i.size));
                self.copy_bytes(to, from, size, |_| true)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The lane that `lane` reads from, if that is in range.
    fn source_lane(&mut self, i: forms::Shfl<Operand>, lane: u32) -> Option<u32> {
        let (b, c) = (self.word(i.b) % 32, self.word(i.c));
        let segment = c >> 8 & 31;
        let bound = lane & segment | c & 31 & !segment;
        match i.mode {
            ShuffleMode::Up => lane.checked_sub(b).filter(|&source| source >= bound),
            ShuffleMode::Down => Some(lane + b).filter(|&source| source <= bound),
            ShuffleMode::Bfly => Some(lane ^ b).filter(|&source| source <= bound),
            ShuffleMode::Idx => Some(lane & segment | b & !segment).filter(|&source| source <= bound),
        }
    }
}
