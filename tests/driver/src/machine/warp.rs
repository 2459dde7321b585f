//! A warp, as groups of lanes that are each at one instruction of one call.
//!
//! The group in the deepest call runs, and among those the one of lowest rank. It stops where it
//! catches up with another, and the two become one. A group that waits holds up no other.

use std::cmp::Reverse;
use std::rc::Rc;

use super::calls::Frame;
use super::special::Place;
use super::{Lanes, Spaces, Threads, WARP};
use crate::error::{Failure, Fault};
use crate::instructions::Operation;
use crate::memory::Memory;
use crate::program::{Instruction, Position};

/// After this many polls in one turn, lanes let all others run, since they may wait for those.
const POLLS: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    /// It is ready again on the warp's next turn.
    Yielded,
    /// It waits for these members.
    Exchanging(Lanes),
    /// It waits for the rest of its warp.
    Arriving,
    /// It waits for other warps, at this barrier.
    Arrived(usize),
}

#[derive(Clone)]
pub(super) struct Group<'a> {
    pub(super) lanes: Lanes,
    pub(super) frame: Rc<Frame<'a>>,
    pub(super) position: Position,
    pub(super) state: State,
}

impl<'a> Group<'a> {
    pub(super) fn instruction(&self) -> &'a Instruction {
        &self.frame.function.code[self.position]
    }

    /// Some of its lanes, ready at another instruction.
    pub(super) fn moved(&self, lanes: Lanes, position: Position) -> Self {
        Self { lanes, frame: self.frame.clone(), position, state: State::Ready }
    }

    pub(super) fn go_on(&mut self) {
        (self.position, self.state) = (self.position + 1, State::Ready);
    }

    fn is_ready_in(&self, frame: &Rc<Frame<'a>>) -> bool {
        self.state == State::Ready && Rc::ptr_eq(&self.frame, frame)
    }
}

/// What the warps of a block have in common.
pub(super) struct Common<'a> {
    pub(super) global: &'a mut Memory,
    pub(super) shared: Memory,
    /// How many more instructions may run.
    pub(super) budget: u64,
}

pub(super) struct Warp<'a> {
    pub(super) place: Place<'a>,
    /// All lanes that have not exited, but for the group that is running.
    pub(super) groups: Vec<Group<'a>>,
    pub(super) stacks: [Vec<u8>; WARP],
}

impl<'a> Warp<'a> {
    pub(super) fn new(place: Place<'a>, lanes: Lanes) -> Self {
        let mut warp = Self { place, groups: Vec::new(), stacks: Default::default() };
        warp.enter_kernel(lanes);
        warp
    }

    pub(super) fn threads<'t>(
        &'t mut self,
        group: &'t Group,
        common: &'t mut Common,
    ) -> Threads<'t> {
        Threads {
            lanes: group.lanes,
            registers: group.frame.registers.borrow_mut(),
            spaces: Spaces {
                global: common.global,
                shared: &mut common.shared,
                stacks: &mut self.stacks,
            },
            place: &self.place,
            stack_start: group.frame.stack_start,
        }
    }

    pub(super) fn failure(&self, group: &Group, fault: Fault) -> Failure {
        let function = group.frame.function.name.to_string_lossy().into();
        let (line, Place { block, warp, .. }) = (group.instruction().line, &self.place);
        Failure { fault, function, line, block: *block, warp: *warp }
    }

    /// Runs until no group is ready, and says whether any was.
    pub(super) fn take_turn(&mut self, common: &mut Common) -> Result<bool, Failure> {
        for group in self.groups.iter_mut().filter(|group| group.state == State::Yielded) {
            group.state = State::Ready;
        }
        let (mut has_run, mut polls) = (false, 0);
        while let Some(mut group) = self.next_group() {
            let done = self.run(&mut group, common, &mut polls);
            done.map_err(|fault| self.failure(&group, fault))?;
            self.finish_exchanges(common);
            has_run = true;
        }
        Ok(has_run)
    }

    fn next_group(&mut self) -> Option<Group<'a>> {
        let ready = self.groups.iter().enumerate().filter(|(_, group)| group.state == State::Ready);
        let order = |group: &Group| (Reverse(group.frame.depth), group.instruction().rank);
        let (at, _) = ready.min_by_key(|(_, group)| order(group))?;
        let mut next = self.groups.remove(at);
        self.groups.retain(|other| {
            let joins = other.is_ready_in(&next.frame) && other.position == next.position;
            next.lanes = next.lanes | if joins { other.lanes } else { Lanes::default() };
            !joins
        });
        Some(next)
    }

    /// Runs `group` until it catches up, parts or waits, and puts back what becomes of it.
    fn run(
        &mut self,
        group: &mut Group<'a>,
        common: &mut Common,
        polls: &mut u32,
    ) -> Result<(), Fault> {
        let others = self.groups.iter().filter(|other| other.is_ready_in(&group.frame));
        let next_rank = others.map(|other| other.instruction().rank).min().unwrap_or(usize::MAX);
        let (start, mut budget) = (group.clone(), common.budget);
        let mut threads = self.threads(&start, common);
        let active = loop {
            let instruction = group.instruction();
            if instruction.rank >= next_rank || group.state == State::Yielded {
                break None;
            }
            budget = budget.checked_sub(1).ok_or(Fault::Endless)?;
            threads.lanes = group.lanes;
            threads.lanes = instruction.guard.map_or(group.lanes, |guard| threads.holding(guard));
            match &instruction.operation {
                _ if threads.lanes.is_empty() => {}
                Operation::Plain(effect) => effect(&mut threads)?,
                Operation::Polling(effect) => {
                    effect(&mut threads)?;
                    *polls += 1;
                    if polls.is_multiple_of(POLLS) {
                        group.state = State::Yielded;
                    }
                }
                &Operation::Branch(to) if threads.lanes == group.lanes => {
                    group.position = to;
                    continue;
                }
                _ => break Some(threads.lanes),
            }
            group.position += 1;
        };
        drop(threads);
        common.budget = budget;
        let Some(active) = active else {
            self.groups.push(group.clone());
            return Ok(());
        };
        if active != group.lanes {
            self.groups.push(group.moved(group.lanes - active, group.position + 1));
        }
        self.transfer(group.moved(active, group.position), common)
    }

    /// Carries out an instruction that decides where the lanes of `group` go, or when.
    fn transfer(&mut self, group: Group<'a>, common: &mut Common) -> Result<(), Fault> {
        match &group.instruction().operation {
            Operation::Branch(to) => self.groups.push(group.moved(group.lanes, *to)),
            Operation::Table(index, targets) => {
                let indices = self.threads(&group, common).read(*index);
                for (index, lanes) in group.lanes.by_value(indices) {
                    let to = targets.get(index as usize).ok_or(Fault::Target(index))?;
                    self.groups.push(group.moved(lanes, *to));
                }
            }
            Operation::Call(call) => self.call(&group, call, common)?,
            Operation::Return => self.leave(&group, common),
            Operation::Exchange(exchange) => self.begin_exchange(&group, exchange, common)?,
            Operation::Barrier(_) => self.groups.push(Group { state: State::Arriving, ..group }),
            Operation::Exit | Operation::Plain(_) | Operation::Polling(_) => {}
        }
        Ok(())
    }
}
