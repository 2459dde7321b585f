//! Where groups of one warp wait for each other: exchanges between lanes, and barriers.

use super::warp::{Common, Group, State, Warp};
use super::{Lanes, UNDEFINED_ROW};
use crate::error::{Failure, Fault};
use crate::instructions::Operation;
use crate::instructions::barrier::Barrier;
use crate::instructions::warp::Exchange;

pub(super) const BARRIERS: usize = 16;

/// A whole warp has reached a barrier.
pub(super) struct Arrival {
    pub(super) barrier: usize,
    /// How many threads the barrier waits for, if not for all that are left.
    pub(super) expected: Option<u64>,
    pub(super) votes: Votes,
}

/// How many threads took part in a barrier's reduction, and for how many the predicate held.
#[derive(Clone, Copy, Default)]
pub(super) struct Votes {
    pub(super) cast: u32,
    pub(super) held: u32,
}

impl<'a> Group<'a> {
    fn exchange(&self) -> Option<(Lanes, &'a Exchange)> {
        match (self.state, &self.instruction().operation) {
            (State::Exchanging(members), Operation::Exchange(exchange)) => {
                Some((members, exchange))
            }
            _ => None,
        }
    }

    fn barrier(&self) -> Option<&'a Barrier> {
        match &self.instruction().operation {
            Operation::Barrier(barrier) => Some(barrier),
            _ => None,
        }
    }
}

impl<'a> Warp<'a> {
    fn lanes(&self, is_wanted: impl Fn(&Group) -> bool) -> Lanes {
        let wanted = self.groups.iter().filter(|group| is_wanted(group));
        wanted.fold(Lanes::default(), |all, group| all | group.lanes)
    }

    /// Takes out the groups that have any of `lanes`.
    fn take(&mut self, lanes: Lanes) -> Vec<Group<'a>> {
        self.groups.extract_if(.., |group| !(group.lanes & lanes).is_empty()).collect()
    }

    pub(super) fn begin_exchange(
        &mut self,
        group: &Group<'a>,
        exchange: &Exchange,
        common: &mut Common,
    ) -> Result<(), Fault> {
        let masks = self.threads(group, common).read(exchange.members);
        for (mask, lanes) in group.lanes.by_value(masks) {
            let members = Lanes(mask as u32);
            if let Some(lane) = (lanes - members).next() {
                return Err(Fault::NotAMember { lane, members: members.0 });
            }
            self.groups.push(Group { lanes, state: State::Exchanging(members), ..group.clone() });
        }
        Ok(())
    }

    /// The lanes of an exchange that all its members have reached, but for those that have exited.
    fn complete_exchange(&self) -> Option<Lanes> {
        let key = |group: &Group| group.exchange().map(|(members, at)| (members, at.kind));
        self.groups.iter().filter_map(key).find_map(|(members, kind)| {
            let present = self.lanes(|other| key(other) == Some((members, kind)));
            (present == members & self.lanes(|_| true)).then_some(present)
        })
    }

    pub(super) fn finish_exchanges(&mut self, common: &mut Common) {
        while let Some(present) = self.complete_exchange() {
            let (mut groups, mut operands) = (self.take(present), [UNDEFINED_ROW; 3]);
            let parties = || groups.iter().filter_map(|group| Some((group, group.exchange()?.1)));
            for (group, exchange) in parties() {
                for (row, &source) in operands.iter_mut().zip(&exchange.operands) {
                    let own = self.threads(group, common).read(source);
                    group.lanes.for_each(|lane| row[lane] = own[lane]);
                }
            }
            for (group, exchange) in parties() {
                let mut threads = self.threads(group, common);
                let result = |lane| exchange.kind.result(lane, present, &operands);
                if let Some(register) = exchange.value {
                    threads.write(register, |lane| result(lane).0);
                }
                if let Some(register) = exchange.predicate {
                    threads.write(register, |lane| result(lane).1.into());
                }
            }
            groups.iter_mut().for_each(Group::go_on);
            self.groups.append(&mut groups);
        }
    }

    /// The warp's arrival, if all its lanes have just reached one barrier.
    pub(super) fn arrive(&mut self, common: &mut Common) -> Result<Option<Arrival>, Failure> {
        if self.groups.iter().any(|group| group.state != State::Arriving) {
            return Ok(None);
        }
        let (mut groups, mut arrival) = (self.take(Lanes::ALL), None);
        for group in &mut groups {
            let Some(barrier) = group.barrier() else { continue };
            let (threads, first) = (self.threads(group, common), group.lanes.first());
            let number = threads.read(barrier.number)[first];
            let expected = barrier.threads.map(|count| threads.read(count)[first]);
            let held = barrier.reduction.as_ref().map(|vote| threads.holding(vote.predicate));
            drop(threads);
            let own = Arrival { barrier: number as usize, expected, votes: Votes::default() };
            let Arrival { barrier: agreed, votes, .. } = arrival.get_or_insert(own);
            if number >= BARRIERS as u64 {
                return Err(self.failure(group, Fault::Barrier(number)));
            } else if number != *agreed as u64 {
                return Err(self.failure(group, Fault::Deadlock));
            }
            votes.cast += group.lanes.0.count_ones();
            votes.held += held.unwrap_or_default().0.count_ones();
            if barrier.waits { group.state = State::Arrived(*agreed) } else { group.go_on() }
        }
        self.groups = groups;
        Ok(arrival)
    }

    /// Lets go the lanes that wait at `barrier`.
    pub(super) fn release(&mut self, barrier: usize, votes: Votes, common: &mut Common) {
        for mut group in self.take(self.lanes(|group| group.state == State::Arrived(barrier))) {
            if let Some(reduction) = group.barrier().and_then(|at| at.reduction.as_ref()) {
                let result = (reduction.of)(votes.held, votes.cast);
                self.threads(&group, common).write(reduction.result, |_| result);
            }
            group.go_on();
            self.groups.push(group);
        }
    }
}
