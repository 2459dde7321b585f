//! Draws a program. Barriers stand only where a whole group is sure to arrive.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;

use super::Operator::*;
use super::*;

/// The variables that hold data. Later ones count loops.
const DATA: usize = 3;
const GROUPS: [&[[u32; 3]]; 3] = [
    &[[32, 1, 1], [64, 1, 1], [16, 1, 1], [24, 1, 1], [7, 1, 1], [1, 1, 1], [128, 1, 1]],
    &[[8, 4, 1], [16, 2, 1], [4, 4, 1], [1, 8, 1], [5, 3, 1]],
    &[[4, 2, 2], [8, 2, 2], [2, 3, 4], [1, 1, 8]],
];

/// What may stand at a place in a function.
#[derive(Clone, Default)]
struct Place {
    depth: u32,
    /// Whether the whole group gets here together, and barriers are allowed.
    is_uniform: bool,
    /// Whether a group can get here more than once.
    repeats: bool,
    /// The loop counters in scope, each with whether it is the same for the whole group.
    counters: Vec<(Variable, bool)>,
    /// The jumps that can be made from here, each with whether the whole group must take it.
    jumps: Vec<(Jump, bool)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Jump {
    Return,
    Break,
    Continue,
    Goto(Label),
}

impl Place {
    /// Inside a branch, which may part the group.
    fn inside(&self, stays_uniform: bool) -> Self {
        let mut place = Self { depth: self.depth + 1, ..self.clone() };
        if !stays_uniform {
            place.is_uniform = false;
            place.jumps.retain(|&(_, by_whole_group)| !by_whole_group);
        }
        place
    }

    fn allowing(mut self, jump: Jump) -> Self {
        self.jumps.retain(|&(other, _)| other != jump);
        self.jumps.push((jump, self.is_uniform));
        self
    }
}

struct Generator {
    random: Pcg32,
    has_gotos: bool,
    group_size: u32,
    dimensions: usize,
    markers: &'static [Marker],
    functions: Vec<Function>,
    local_words: u32,
    labels: usize,
    /// Of the function being drawn.
    variables: usize,
    has_barriers: bool,
    statements_left: u32,
}

impl Program {
    /// The program for `seed`.
    pub fn new(seed: u64, language: Language) -> Self {
        let has_gotos = language == Language::OpenClC;
        let mut random = Pcg32::seed_from_u64(seed);
        let dimensions = [1, 1, 2, 3][random.random_range(0..4)];
        let local = GROUPS[dimensions - 1][random.random_range(0..GROUPS[dimensions - 1].len())];
        let mut range = Range { dimensions, local, groups: [1; 3], offset: [0; 3] };
        let has_offset = random.random_ratio(1, 5) && language == Language::OpenClC;
        for axis in 0..dimensions {
            range.groups[axis] = random.random_range([3..7, 1..4, 1..3][dimensions - 1].clone());
            range.offset[axis] = if has_offset { random.random_range(0..9) } else { 0 };
        }
        let (n, inputs) = (random.random_range(0..7), (0..INPUTS).map(|_| random.random()));
        let inputs = inputs.collect();
        // Atomics keep some compilers from vectorising, which would hide their vectorisers' faults.
        let markers = [&Marker::ALL[..], &[Marker::Store], &Marker::ALL[..3]];
        let markers = markers[random.random_range(0..3)];
        let mut generator = Generator {
            random,
            has_gotos,
            group_size: range.group_size(),
            dimensions,
            markers,
            functions: Vec::new(),
            local_words: 0,
            labels: 0,
            variables: 0,
            has_barriers: false,
            statements_left: 0,
        };
        let with_barriers = generator.chance(70);
        // Half are as small as the kernels that people write, whose shapes compilers treat otherwise.
        let is_small = generator.chance(50);
        for _ in 0..generator.below(if is_small { 1 } else { 3 }) {
            let with_barriers = with_barriers && generator.chance(50);
            generator.function(with_barriers, false, 7);
        }
        generator.function(with_barriers, true, if is_small { 5 } else { 14 });
        let Generator { local_words, functions, .. } = generator;
        Self { language, name: format!("k{seed}"), range, n, inputs, local_words, functions }
    }
}

impl Generator {
    fn below(&mut self, end: u32) -> u32 {
        self.random.random_range(0..end)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.below(100) < percent
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> Option<T> {
        (!all.is_empty()).then(|| all[self.random.random_range(0..all.len())])
    }

    fn data(&mut self) -> Variable {
        Variable(self.random.random_range(0..DATA))
    }

    fn function(&mut self, with_barriers: bool, is_kernel: bool, most_statements: u32) {
        (self.variables, self.has_barriers) = (DATA, false);
        self.statements_left = 1 + self.below(most_statements);
        let start = Place { is_uniform: with_barriers, repeats: !is_kernel, ..Place::default() };
        let mut body = Block::new();
        let may_return = start.clone().allowing(Jump::Return);
        body.extend(self.chance(40).then(|| self.jump(&may_return)));
        while self.statements_left > 0 {
            self.statement(&may_return, &mut body);
        }
        if with_barriers && !self.has_barriers {
            self.exchange(&start, &mut body);
        }
        // Behind the last barrier, single work-items may leave too.
        let end = Place { is_uniform: false, ..start }.allowing(Jump::Return);
        self.statements_left = self.below(3);
        while self.statements_left > 0 {
            self.statement(&end, &mut body);
        }
        body.extend(self.chance(50).then(|| self.jump(&end)));
        if is_kernel {
            let all = Expression::from(Variable(0)).with(Add, Variable(1)).with(Xor, Variable(2));
            body.push(Statement::Output(0, all));
        }
        let (variables, has_barriers) = (self.variables, self.has_barriers);
        let is_never_inlined = !is_kernel && self.chance(40);
        self.functions.push(Function { body, variables, is_never_inlined, has_barriers });
    }

    fn block(&mut self, place: &Place) -> Block {
        let mut block = Block::new();
        for _ in 0..=self.below(3) {
            self.statement(place, &mut block);
        }
        block
    }

    fn statement(&mut self, place: &Place, block: &mut Block) {
        let may_nest = self.statements_left > 0 && place.depth < 3;
        self.statements_left = self.statements_left.saturating_sub(1);
        // Whether what is nested here keeps the group together.
        let uniform = place.is_uniform && self.chance(60);
        let statement = match self.below(if may_nest { 22 } else { 12 }) {
            0..3 if place.is_uniform => return self.exchange(place, block),
            3..6 => Statement::Mark(self.pick(self.markers).unwrap_or(Marker::Store)),
            6 => Statement::Output(1, self.value(place)),
            7 if self.markers.len() > 1 => Statement::AddToSum(self.value(place)),
            8..10 => self.call(place),
            10..12 if !place.jumps.is_empty() => self.jump(place),
            12..16 => {
                let (condition, inner) = (self.condition(place, uniform), place.inside(uniform));
                let otherwise = if self.chance(40) { self.block(&inner) } else { Block::new() };
                Statement::If(condition, self.block(&inner), otherwise)
            }
            16..20 => self.repetition(place, uniform),
            20 => self.switch(place, uniform),
            21 if self.has_gotos => {
                self.labels += 1;
                let label = Label(self.labels);
                let inner = place.inside(uniform).allowing(Jump::Goto(label));
                let only =
                    Place { jumps: inner.jumps[inner.jumps.len() - 1..].into(), ..inner.clone() };
                let (mut body, goto) = (self.block(&inner), self.jump(&only));
                body.insert(0, goto);
                Statement::Labelled(body, label)
            }
            _ => Statement::Assign(self.data(), self.value(place)),
        };
        block.push(statement);
    }

    fn call(&mut self, place: &Place) -> Statement {
        let may_call = |&at: &usize| place.is_uniform || !self.functions[at].has_barriers;
        let callable: Vec<usize> = (0..self.functions.len()).filter(may_call).collect();
        let (result, argument) = (self.data(), self.value(place));
        let Some(callee) = self.pick(&callable) else { return Statement::Assign(result, argument) };
        self.has_barriers |= self.functions[callee].has_barriers;
        Statement::Call(result, callee, argument)
    }

    fn jump(&mut self, place: &Place) -> Statement {
        let (jump, by_whole_group) = self.pick(&place.jumps).unwrap_or((Jump::Return, true));
        let statement = match jump {
            Jump::Return => Statement::Return,
            Jump::Break => Statement::Break,
            Jump::Continue => Statement::Continue,
            Jump::Goto(label) => Statement::Goto(label),
        };
        Statement::If(self.condition(place, by_whole_group), vec![statement], Block::new())
    }

    fn switch(&mut self, place: &Place, uniform: bool) -> Statement {
        let selector = self.number(place, uniform).with(Remainder, 5);
        let inner = place.inside(uniform).allowing(Jump::Break);
        let mut numbers: Vec<_> = (0..4).filter(|_| self.chance(60)).map(Some).collect();
        if numbers.is_empty() || self.chance(70) {
            numbers.insert(self.random.random_range(0..=numbers.len()), None);
        }
        let case = |number| {
            let mut body = if self.chance(80) { self.block(&inner) } else { Block::new() };
            body.extend(self.chance(70).then_some(Statement::Break));
            (number, body)
        };
        Statement::Switch(selector, numbers.into_iter().map(case).collect())
    }

    fn counter(&mut self) -> Variable {
        self.variables += 1;
        Variable(self.variables - 1)
    }

    fn repetition(&mut self, place: &Place, uniform: bool) -> Statement {
        let counter = self.counter();
        let (start, end, step) = match self.below(5) {
            0 if !uniform => {
                let end = self.number(place, true).with(Remainder, 3 * self.group_size);
                (Expression::LocalId, end, Expression::GroupSize)
            }
            1 => (0.into(), (2 + self.below(5)).into(), 1.into()),
            _ => (0.into(), self.number(place, uniform).with(Remainder, 6), 1.into()),
        };
        let mut inner = Place { repeats: true, ..place.inside(uniform) };
        inner.counters.push((counter, uniform));
        let (body, form) = if self.chance(15) && self.has_gotos {
            inner.jumps.retain(|(jump, _)| matches!(jump, Jump::Return | Jump::Goto(_)));
            let (mut body, enters_late) = (self.block(&inner), self.condition(place, uniform));
            let second_entry = body.len();
            body.extend(self.block(&inner));
            (body, Form::TwoEntries(enters_late, second_entry))
        } else {
            let body = self.block(&inner.allowing(Jump::Break).allowing(Jump::Continue));
            (body, if self.chance(20) { Form::DoWhile } else { Form::For })
        };
        let [goes_on, next] = [(Less, end), (Add, step)]
            .map(|(operator, other)| Expression::from(counter).with(operator, other));
        Statement::Loop(Loop { counter, start, goes_on, next, body, form })
    }

    /// Passes values through a part of local memory that no other statement uses.
    fn exchange(&mut self, place: &Place, block: &mut Block) {
        self.has_barriers = true;
        if self.chance(15) {
            return block.push(Statement::Barrier);
        }
        let first = self.local_words;
        self.local_words += self.group_size;
        let at = |index: Expression| index.with(Add, first);
        let shared = |index| Expression::Shared(at(index).into());
        let waits_first = place.repeats && self.chance(50);
        block.extend(waits_first.then_some(Statement::Barrier));
        block.push(Statement::Share(at(Expression::LocalId), self.value(place)));
        let mut from = Expression::LocalId.with(Add, 1 + self.below(9));
        if self.chance(20) {
            let half = self.counter();
            let partner = shared(Expression::LocalId.with(Add, half));
            let sum = shared(Expression::LocalId).with(Add, partner);
            let add = vec![Statement::Share(at(Expression::LocalId), sum)];
            let add = Statement::If(Expression::LocalId.with(Less, half), add, Block::new());
            block.push(Statement::Loop(Loop {
                counter: half,
                start: Expression::GroupSize.with(ShiftRight, 1),
                goes_on: half.into(),
                next: Expression::from(half).with(ShiftRight, 1),
                body: vec![Statement::Barrier, add],
                form: Form::For,
            }));
            from = 0.into();
        }
        let result = self.data();
        let received = shared(from.with(Remainder, self.group_size));
        block.extend([Statement::Barrier, Statement::Assign(result, received.with(Add, result))]);
        block.extend((place.repeats && !waits_first).then_some(Statement::Barrier));
    }

    fn condition(&mut self, place: &Place, uniform: bool) -> Expression {
        let number = self.number(place, uniform);
        match self.below(10) {
            0..3 => number.with(BitAnd, 1 << self.below(3)),
            3..6 => number.with(Remainder, 7).with(Less, 1 + self.below(6)),
            6 => number.with(Remainder, 3).with(Equal, self.below(3)),
            7 if !uniform => Expression::LocalId.with(Equal, 0),
            8 if !uniform => Expression::GlobalId(0).with(Less, self.below(3 * self.group_size)),
            _ => {
                let operator = if self.chance(50) { And } else { Or };
                number.with(BitAnd, 1).with(operator, self.condition(place, uniform))
            }
        }
    }

    /// A number to decide by, which is the same for the whole group if it must be `uniform`.
    fn number(&mut self, place: &Place, uniform: bool) -> Expression {
        let counters = place.counters.iter().filter(|&&(_, is_uniform)| is_uniform || !uniform);
        let counter = self.pick(&counters.map(|&(counter, _)| counter).collect::<Vec<_>>());
        match (self.below(if uniform { 6 } else { 14 }), counter) {
            (0 | 1, Some(counter)) => Expression::GroupId.with(Add, counter),
            (2, Some(counter)) => counter.into(),
            (0 | 3, _) => Expression::N,
            (1 | 4, _) => Expression::GroupId,
            (2, _) => Expression::GroupId.with(Add, Expression::N),
            (5, _) => Expression::Input(Expression::GroupId.into()),
            (6 | 7, _) => Expression::LocalId,
            (8, _) => Expression::GlobalId(self.random.random_range(0..self.dimensions)),
            (9, _) => Expression::Input(Expression::LocalId.into()),
            _ => Expression::from(self.data()).with(ShiftRight, self.below(12)),
        }
    }

    fn value(&mut self, place: &Place) -> Expression {
        let (old, other) = (Expression::from(self.data()), self.number(place, false));
        match self.below(4) {
            0 => old.with(Add, other),
            1 => old.with(Xor, Expression::Input(other.into())),
            2 => other,
            _ => old.with(Multiply, 2 * self.below(1 << 20) + 1).with(Add, other),
        }
    }
}
