//! Entering and leaving functions.

use std::cell::RefCell;
use std::rc::Rc;

use super::warp::{Common, Group, State, Warp};
use super::{Lanes, Row, UNDEFINED_ROW};
use crate::error::Fault;
use crate::instructions::control::Call;
use crate::memory::{UNDEFINED, number, put_number};
use crate::program::{Function, Position, Slot, Source};

const DEEPEST: usize = 1024;
/// No variable asks for more.
const FRAME_ALIGNMENT: u64 = 128;

/// One call, by the lanes that made it together.
pub(super) struct Frame<'a> {
    pub(super) function: &'a Function,
    pub(super) registers: RefCell<Vec<Row>>,
    pub(super) stack_start: u64,
    pub(super) depth: usize,
    caller: Option<Caller<'a>>,
}

struct Caller<'a> {
    frame: Rc<Frame<'a>>,
    position: Position,
    results: &'a [Slot],
}

impl Frame<'_> {
    fn stack_end(&self) -> u64 {
        self.stack_start + self.function.stack_bytes
    }
}

impl<'a> Warp<'a> {
    pub(super) fn enter_kernel(&mut self, lanes: Lanes) {
        let launch = self.place.launch;
        let group = self.enter(&launch.program[launch.kernel], lanes, None);
        for lane in lanes {
            self.stacks[lane][..launch.arguments.len()].copy_from_slice(launch.arguments);
        }
        self.groups.push(group);
    }

    fn enter(
        &mut self,
        function: &'a Function,
        lanes: Lanes,
        caller: Option<Caller<'a>>,
    ) -> Group<'a> {
        let (depth, stack_start) = caller.as_ref().map_or((0, 0), |Caller { frame, .. }| {
            (frame.depth + 1, frame.stack_end().next_multiple_of(FRAME_ALIGNMENT))
        });
        let registers = vec![UNDEFINED_ROW; function.registers].into();
        let frame = Rc::new(Frame { function, registers, stack_start, depth, caller });
        self.fit_stacks(lanes, &frame);
        Group { lanes, frame, position: 0, state: State::Ready }
    }

    fn fit_stacks(&mut self, lanes: Lanes, frame: &Frame) {
        lanes.for_each(|lane| self.stacks[lane].resize(frame.stack_end() as usize, UNDEFINED));
    }

    pub(super) fn call(
        &mut self,
        group: &Group<'a>,
        call: &'a Call,
        common: &mut Common,
    ) -> Result<(), Fault> {
        if group.frame.depth == DEEPEST {
            return Err(Fault::StackOverflow);
        }
        let targets = self.threads(group, common).read(call.target);
        for (target, lanes) in group.lanes.by_value(targets) {
            let function = self.place.launch.program.function_at(target);
            let function =
                function.filter(|found| !found.is_kernel).ok_or(Fault::Target(target))?;
            if call.arguments.len() != function.parameters.len()
                || call.results.len() != function.results.len()
            {
                return Err(Fault::Signature(function.name.to_string_lossy().into()));
            }
            let (frame, position) = (group.frame.clone(), group.position);
            let callee = self.enter(
                function,
                lanes,
                Some(Caller { frame, position, results: &call.results }),
            );
            self.pass((group, &call.arguments), (&callee, &function.parameters), common);
            self.groups.push(callee);
        }
        Ok(())
    }

    /// A return from the kernel ends the threads.
    pub(super) fn leave(&mut self, group: &Group<'a>, common: &mut Common) {
        let Some(Caller { frame, position, results }) = &group.frame.caller else { return };
        let caller = Group { frame: frame.clone(), ..group.moved(group.lanes, position + 1) };
        self.pass((group, &group.frame.function.results), (&caller, results), common);
        self.fit_stacks(group.lanes, frame);
        self.groups.push(caller);
    }

    /// Copies from the slots of one call to those of another, for the lanes of the second.
    fn pass(&mut self, from: (&Group, &[Slot]), to: (&Group, &[Slot]), common: &mut Common) {
        let ((sender, sent), (receiver, received)) = (from, to);
        let start = |group: &Group, offset| (group.frame.stack_start + offset) as usize;
        for (&sent, &received) in sent.iter().zip(received) {
            let values = match (sent, received) {
                (Slot::Stack { offset, bytes }, Slot::Stack { offset: there, bytes: room }) => {
                    let range = start(sender, offset)..start(sender, offset) + bytes.min(room);
                    for lane in receiver.lanes {
                        self.stacks[lane].copy_within(range.clone(), start(receiver, there));
                    }
                    continue;
                }
                (Slot::Stack { offset, bytes }, Slot::Value(_)) => {
                    let range = start(sender, offset)..start(sender, offset) + bytes;
                    self.stacks.each_ref().map(|stack| stack.get(range.clone()).map_or(0, number))
                }
                (Slot::Value(source), _) => self.threads(sender, common).read(source),
            };
            match received {
                Slot::Stack { offset, bytes } => receiver.lanes.for_each(|lane| {
                    put_number(
                        &mut self.stacks[lane][start(receiver, offset)..][..bytes],
                        values[lane],
                    );
                }),
                Slot::Value(Source::Register(register)) => {
                    self.threads(receiver, common).write(register, |lane| values[lane]);
                }
                Slot::Value(_) => {}
            }
        }
    }
}
