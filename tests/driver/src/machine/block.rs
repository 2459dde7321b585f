//! A block: its shared memory, its barriers, and the turns of its warps.

use super::meeting::{Arrival, BARRIERS, Votes};
use super::special::Place;
use super::warp::{Common, Warp};
use super::{Lanes, Launch, WARP, volume};
use crate::error::{Failure, Fault};
use crate::memory::{Memory, UNDEFINED};
use crate::program::Program;

/// A barrier counts warps, each as 32 threads however many it has left.
#[derive(Default)]
struct Barrier {
    warps: u64,
    expected: Option<u64>,
    votes: Votes,
}

impl Barrier {
    fn add(&mut self, Arrival { expected, votes, .. }: Arrival) {
        self.warps += 1;
        self.expected = expected;
        self.votes =
            Votes { cast: self.votes.cast + votes.cast, held: self.votes.held + votes.held };
    }

    fn is_complete(&self, warps_left: u64) -> bool {
        let needed = self.expected.map_or(warps_left, |threads| threads.div_ceil(WARP as u64));
        self.warps > 0 && self.warps >= needed
    }
}

fn shared_memory(launch: &Launch) -> Memory {
    let mut shared = Memory::default();
    for (variable, &address) in launch.program.variables.iter().zip(launch.variables) {
        if variable.is_shared && !variable.bytes.is_empty() {
            shared.place(address, variable.bytes.clone());
        }
    }
    shared.place(Program::DYNAMIC_SHARED, vec![UNDEFINED; launch.shape.shared_bytes as usize]);
    shared
}

/// Runs the block `number`, and returns what is left of `budget`.
pub(super) fn run(
    launch: &Launch,
    number: u64,
    global: &mut Memory,
    budget: u64,
) -> Result<u64, Failure> {
    let threads = volume(launch.shape.block) as usize;
    let mut warps = Vec::from_iter((0..threads.div_ceil(WARP)).map(|warp| {
        let lanes = Lanes::ALL.such_that(|lane| warp * WARP + lane < threads);
        Warp::new(Place::new(launch, number, warp as u32), lanes)
    }));
    let mut common = Common { global, shared: shared_memory(launch), budget };
    let mut barriers: [Barrier; BARRIERS] = Default::default();
    loop {
        let mut has_moved = false;
        for at in 0..warps.len() {
            has_moved |= warps[at].take_turn(&mut common)?;
            if let Some(arrival) = warps[at].arrive(&mut common)? {
                barriers[arrival.barrier].add(arrival);
            }
            let left = warps.iter().filter(|warp| !warp.groups.is_empty()).count() as u64;
            for (number, barrier) in barriers.iter_mut().enumerate() {
                if barrier.is_complete(left) {
                    let votes = std::mem::take(barrier).votes;
                    warps.iter_mut().for_each(|warp| warp.release(number, votes, &mut common));
                }
            }
        }
        match warps.iter().find_map(|warp| Some((warp, warp.groups.first()?))) {
            None => return Ok(common.budget),
            Some((warp, group)) if !has_moved => return Err(warp.failure(group, Fault::Deadlock)),
            Some(_) => {}
        }
    }
}
