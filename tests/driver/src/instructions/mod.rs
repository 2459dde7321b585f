//! What instructions do, as the PTX ISA defines it. Each family is a file.

mod atomic;
pub(crate) mod barrier;
mod bits;
mod cancel;
mod compare;
pub(crate) mod control;
mod convert;
mod decoder;
mod float;
mod integer;
mod memory;
mod moves;
pub(crate) mod system;
mod tiles;
pub(crate) mod warp;

use decoder::{Decoder, Refusal, Result};

use crate::error::{Fault, LoadError};
use crate::machine::Threads;
use crate::program::{Instruction, Position, Register, Scope, Source};
use crate::syntax;

type Effect = Box<dyn Fn(&mut Threads) -> std::result::Result<(), Fault> + Send + Sync>;

pub(crate) enum Operation {
    /// It changes registers or memory, and goes on.
    Plain(Effect),
    /// The same, but a loop around it may be waiting for another thread.
    Polling(Effect),
    Branch(Position),
    Table(Source, Vec<Position>),
    Call(Box<control::Call>),
    Return,
    Exit,
    Exchange(Box<warp::Exchange>),
    Barrier(Box<barrier::Barrier>),
}

impl Operation {
    fn plain(
        effect: impl Fn(&mut Threads) -> std::result::Result<(), Fault> + Send + Sync + 'static,
    ) -> Self {
        Self::Plain(Box::new(effect))
    }

    /// Sets `result` in each lane to a function of that lane's `sources`.
    fn map<const N: usize>(
        result: Register,
        sources: [Source; N],
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Self {
        Self::plain(move |threads| {
            let rows = sources.map(|source| threads.read(source));
            threads.write(result, |lane| function(std::array::from_fn(|at| rows[at][lane])));
            Ok(())
        })
    }

    fn polling_if(self, polls: bool) -> Self {
        match self {
            Self::Plain(effect) if polls => Self::Polling(effect),
            other => other,
        }
    }

    /// Where in its function it goes, unless that is just the next instruction.
    pub(crate) fn jumps(&self) -> Option<&[Position]> {
        match self {
            Self::Branch(to) => Some(std::slice::from_ref(to)),
            Self::Table(_, targets) => Some(targets),
            Self::Return | Self::Exit => Some(&[]),
            _ => None,
        }
    }
}

/// An instruction that is not known stops the thread that reaches it, and not the module's load:
/// libraries hold much that no test runs.
pub(crate) fn decode<'a>(
    written: &'a syntax::Instruction<'a>,
    scope: &mut Scope<'a>,
) -> std::result::Result<Instruction, LoadError> {
    let (mut decoder, mut guard) = (Decoder::new(written, scope), None);
    let decoded = decoder.guard().and_then(|found| {
        guard = found;
        let operation = family(&mut decoder)?;
        decoder.finish().map(|()| operation)
    });
    let operation = match decoded {
        Ok(operation) => operation,
        Err(Refusal::Invalid(error)) => return Err(error),
        Err(Refusal::Unknown) => {
            let opcode = written.opcode.to_owned();
            Operation::plain(move |_| Err(Fault::UnknownInstruction(opcode.clone())))
        }
    };
    Ok(Instruction { guard, operation, rank: 0, line: written.line })
}

fn family(decoder: &mut Decoder) -> Result<Operation> {
    match decoder.name {
        "mov" | "selp" => moves::decode(decoder),
        "clusterlaunchcontrol" => cancel::decode(decoder),
        "cvt" => convert::decode(decoder),
        "setp" => compare::decode(decoder),
        "ld" | "st" | "cvta" | "isspacep" | "fence" | "membar" => memory::decode(decoder),
        "cp" => tiles::copy(decoder),
        "ldmatrix" => tiles::load_matrices(decoder),
        "atom" | "red" => atomic::decode(decoder),
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" => control::decode(decoder),
        "activemask" | "shfl" | "vote" | "redux" | "match" => warp::decode(decoder),
        "bar" | "barrier" => barrier::decode(decoder),
        "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "popc" | "clz" | "brev"
        | "bfe" | "bfi" | "bmsk" | "prmt" => bits::decode(decoder),
        _ => match decoder.ty()? {
            ty if ty.is_float() => float::decode(decoder, ty),
            ty => integer::decode(decoder, ty),
        },
    }
}
