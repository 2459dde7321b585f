//! Runs a program one group at a time, with the group's work-items in lockstep. A barrier then has
//! nothing to do but check that all of them are there.

use std::collections::BTreeSet;

use super::*;

/// What a launch gives.
pub struct Outcome {
    /// The buffer afterwards.
    pub buffer: Vec<u32>,
    /// How often each of [`Marker::ALL`] ran.
    pub markers: [u64; 4],
    /// The kinds of statement that ran.
    pub features: BTreeSet<&'static str>,
}

/// Work-items, by their linear ids in the group.
type Items = Vec<u32>;

struct Simulation<'a> {
    program: &'a Program,
    outcome: Outcome,
    group: u32,
    local: Vec<u32>,
    call: Call,
}

/// One call of a function by some work-items, and those of them that have jumped.
#[derive(Default)]
struct Call {
    /// By work-item, then by variable.
    variables: Vec<Vec<u32>>,
    broken: Items,
    continued: Items,
    gone_to: Vec<(Label, u32)>,
}

impl Program {
    /// The buffer that the kernel is launched with.
    pub fn buffer(&self) -> Vec<u32> {
        let slots = vec![0; (SLOTS * self.range.items()) as usize];
        [&[0; FIRST_INPUT as usize][..], &self.inputs, &slots].concat()
    }

    /// Simulates the launch.
    pub fn simulate(&self) -> Outcome {
        let outcome = Outcome { buffer: self.buffer(), markers: [0; 4], features: BTreeSet::new() };
        let (local, call) = (vec![0; self.local_words as usize], Call::default());
        let mut simulation = Simulation { program: self, outcome, group: 0, local, call };
        let all: Items = (0..self.range.group_size()).collect();
        for group in 0..self.range.groups.iter().product() {
            simulation.group = group;
            let first = Expression::GlobalId(0).with(Operator::Multiply, 2_654_435_761);
            simulation.call(self.functions.len() - 1, &first, &all);
        }
        simulation.outcome
    }
}

impl Simulation<'_> {
    /// Gives the result of each of `items`.
    fn call(&mut self, function: usize, argument: &Expression, items: &[u32]) -> Vec<u32> {
        let function = &self.program.functions[function];
        let mut variables = vec![Vec::new(); self.program.range.group_size() as usize];
        for &item in items {
            variables[item as usize] = vec![self.value(argument, item), self.program.n, 1];
            variables[item as usize].resize(function.variables, 0);
        }
        let caller = std::mem::replace(&mut self.call, Call { variables, ..Call::default() });
        let at_end = self.block(&function.body, items.into());
        let callee = std::mem::replace(&mut self.call, caller);
        let result = |item: &u32| {
            let own = &callee.variables[*item as usize];
            if at_end.contains(item) {
                own[0].wrapping_add(own[1]).wrapping_add(own[2])
            } else {
                own[0]
            }
        };
        items.iter().map(result).collect()
    }

    /// Gives those of `items` that come out at its end.
    fn block(&mut self, block: &[Statement], mut items: Items) -> Items {
        for statement in block {
            if !items.is_empty() {
                items = self.statement(statement, items);
            }
        }
        items
    }

    fn statement(&mut self, statement: &Statement, items: Items) -> Items {
        let is_whole_group = items.len() == self.program.range.group_size() as usize;
        let mut saw = |feature| _ = self.outcome.features.insert(feature);
        match statement {
            Statement::Assign(variable, value) => self.assign(*variable, value, &items),
            Statement::Mark(marker) => items.iter().for_each(|&item| self.mark(*marker, item)),
            Statement::Output(slot, value) => {
                for &item in &items {
                    *self.slot(item, *slot) = self.value(value, item);
                }
            }
            Statement::AddToSum(value) => {
                let values = items.iter().map(|&item| self.value(value, item));
                let sum = values.fold(self.outcome.buffer[SUM as usize], u32::wrapping_add);
                self.outcome.buffer[SUM as usize] = sum;
            }
            Statement::Share(index, value) => {
                saw("local memory");
                for &item in &items {
                    let (index, value) = (self.value(index, item), self.value(value, item));
                    self.local[index as usize] = value;
                }
            }
            Statement::Barrier => {
                saw("a barrier");
                assert!(is_whole_group, "only a part of a group reaches a barrier");
            }
            Statement::Call(variable, callee, argument) => {
                saw("a call");
                for (&item, result) in items.iter().zip(self.call(*callee, argument, &items)) {
                    self.call.variables[item as usize][variable.0] = result;
                }
            }
            Statement::If(condition, then, otherwise) => {
                let (taken, others) = self.split(condition, items);
                return [self.block(then, taken), self.block(otherwise, others)].concat();
            }
            Statement::Switch(selector, cases) => {
                saw("a switch");
                return self.switch(selector, cases, items);
            }
            Statement::Loop(repetition) => return self.repetition(repetition, items),
            Statement::Labelled(body, label) => {
                let mut after = self.block(body, items);
                let arrived = self.call.gone_to.extract_if(.., |(to, _)| to == label);
                after.extend(arrived.map(|(_, item)| item));
                return after;
            }
            Statement::Goto(label) => {
                saw("a goto");
                self.call.gone_to.extend(items.iter().map(|&item| (*label, item)));
                return Items::new();
            }
            Statement::Break | Statement::Continue => {
                let Call { broken, continued, .. } = &mut self.call;
                if matches!(statement, Statement::Break) { broken } else { continued }
                    .extend(items);
                return Items::new();
            }
            Statement::Return => {
                saw(if is_whole_group {
                    "a return by a whole group"
                } else {
                    "a return by a part"
                });
                return Items::new();
            }
        }
        items
    }

    fn switch(
        &mut self,
        selector: &Expression,
        cases: &[(Option<u32>, Block)],
        items: Items,
    ) -> Items {
        let case_of = |item| {
            let find = |wanted| cases.iter().position(|(number, _)| *number == wanted);
            (item, find(Some(self.value(selector, item))).or_else(|| find(None)))
        };
        let chosen: Vec<_> = items.into_iter().map(case_of).collect();
        let entering =
            |at| chosen.iter().filter(move |(_, case)| *case == at).map(|&(item, _)| item);
        let (outer, mut falling) = (std::mem::take(&mut self.call.broken), Items::new());
        for (at, (_, body)) in cases.iter().enumerate() {
            falling.extend(entering(Some(at)));
            falling = self.block(body, falling);
        }
        falling.extend(entering(None).chain(std::mem::replace(&mut self.call.broken, outer)));
        falling
    }

    fn repetition(&mut self, repetition: &Loop, mut inside: Items) -> Items {
        let Loop { counter, start, goes_on, next, body, form } = repetition;
        let outer =
            (std::mem::take(&mut self.call.broken), std::mem::take(&mut self.call.continued));
        let (mut after, mut late, mut second) = (Items::new(), Items::new(), 0);
        self.assign(*counter, start, &inside);
        match form {
            Form::For => (inside, after) = self.split(goes_on, inside),
            Form::DoWhile => {}
            Form::TwoEntries(enters_late, at) => {
                self.outcome.features.insert("a loop with two entries");
                ((late, inside), second) = (self.split(enters_late, inside), *at);
            }
        }
        while !inside.is_empty() || !late.is_empty() {
            inside = self.block(&body[..second], inside);
            inside.append(&mut late);
            inside = self.block(&body[second..], inside);
            inside.append(&mut self.call.continued);
            self.assign(*counter, next, &inside);
            let (again, done) = self.split(goes_on, inside);
            inside = again;
            after.extend(done);
        }
        after.append(&mut self.call.broken);
        (self.call.broken, self.call.continued) = outer;
        after
    }

    fn split(&self, condition: &Expression, items: Items) -> (Items, Items) {
        items.into_iter().partition(|&item| self.value(condition, item) != 0)
    }

    fn assign(&mut self, variable: Variable, value: &Expression, items: &[u32]) {
        for &item in items {
            self.call.variables[item as usize][variable.0] = self.value(value, item);
        }
    }

    fn slot(&mut self, item: u32, slot: u32) -> &mut u32 {
        let global = self.group * self.program.range.group_size() + item;
        &mut self.outcome.buffer[(FIRST_SLOT + SLOTS * global + slot) as usize]
    }

    fn mark(&mut self, marker: Marker, item: u32) {
        self.outcome.markers[marker as usize] += 1;
        let count = match marker {
            Marker::Store => self.slot(item, SLOTS - 1),
            atomic => &mut self.outcome.buffer[atomic as usize],
        };
        *count = match marker {
            Marker::Increment => *count + 1,
            Marker::Decrement | Marker::Subtract => count.wrapping_sub(1),
            Marker::Store => (*count + 1) & 0xffff,
        };
    }

    fn value(&self, expression: &Expression, item: u32) -> u32 {
        let range = &self.program.range;
        match expression {
            Expression::Constant(value) => *value,
            Expression::Variable(variable) => self.call.variables[item as usize][variable.0],
            Expression::N => self.program.n,
            Expression::LocalId => item,
            Expression::GroupId => self.group,
            Expression::GroupSize => range.group_size(),
            &Expression::GlobalId(axis) => {
                let along = |linear: u32, sizes: [u32; 3]| {
                    linear / sizes[..axis].iter().product::<u32>() % sizes[axis]
                };
                let first = along(self.group, range.groups) * range.local[axis];
                range.offset[axis] + first + along(item, range.local)
            }
            Expression::Input(at) => self.program.inputs[(self.value(at, item) % INPUTS) as usize],
            Expression::Shared(at) => self.local[self.value(at, item) as usize],
            Expression::Binary(left, operator, right) => {
                let (left, right) = (self.value(left, item), self.value(right, item));
                match operator {
                    Operator::Add => left.wrapping_add(right),
                    Operator::Multiply => left.wrapping_mul(right),
                    Operator::Xor => left ^ right,
                    Operator::BitAnd => left & right,
                    Operator::ShiftRight => left >> right,
                    Operator::Remainder => left % right,
                    Operator::Less => (left < right).into(),
                    Operator::Equal => (left == right).into(),
                    Operator::And => (left != 0 && right != 0).into(),
                    Operator::Or => (left != 0 || right != 0).into(),
                }
            }
        }
    }
}
