//! Branches, calls, and the ways to end.

use super::{Decoder, Operation, Refusal, Result};
use crate::error::Fault;
use crate::program::{Binding, Position, Slot, Source};
use crate::syntax::{Operand, Type};

pub(crate) struct Call {
    /// The function's address.
    pub(crate) target: Source,
    pub(crate) arguments: Vec<Slot>,
    pub(crate) results: Vec<Slot>,
}

pub(super) fn decode(decoder: &mut Decoder) -> Result<Operation> {
    decoder.flag("uni");
    Ok(match decoder.name {
        "bra" => {
            let name = name(decoder)?;
            Operation::Branch(label(decoder, name)?)
        }
        "brx" => {
            decoder.require(&["idx"])?;
            let (index, name) = (decoder.source(Type::U32)?, name(decoder)?);
            let Binding::Table(table) = decoder.scope.find(name)? else {
                return Err(Refusal::Unknown);
            };
            let targets = decoder.scope.table(table).iter().map(|name| label(decoder, name));
            Operation::Table(index, targets.collect::<Result<_>>()?)
        }
        "call" => {
            let (results, target) = (slots(decoder)?, decoder.source(Type::U64)?);
            let arguments = slots(decoder)?;
            if let Source::Register(_) = target {
                let _prototype = name(decoder)?;
            }
            Operation::Call(Box::new(Call { target, arguments, results }))
        }
        "ret" => Operation::Return,
        "exit" => Operation::Exit,
        _ => Operation::plain(|_| Err(Fault::Trap)),
    })
}

fn name<'a>(decoder: &mut Decoder<'_, 'a>) -> Result<&'a str> {
    match *decoder.operand()? {
        Operand::Name(name, 0) => Ok(name),
        _ => Err(Refusal::Unknown),
    }
}

fn label<'a>(decoder: &mut Decoder<'_, 'a>, name: &'a str) -> Result<Position> {
    match decoder.scope.find(name)? {
        Binding::Label(position) => Ok(position),
        _ => Err(Refusal::Unknown),
    }
}

/// The list in brackets that is next, if one is.
fn slots(decoder: &mut Decoder) -> Result<Vec<Slot>> {
    let Some(Operand::List(items)) = decoder.operands.first() else { return Ok(Vec::new()) };
    decoder.operand()?;
    let mut slots = Vec::new();
    for item in items {
        let binding =
            if let Operand::Name(name, 0) = item { decoder.scope.find(name).ok() } else { None };
        slots.push(match binding {
            Some(Binding::Stack { offset, bytes }) => Slot::Stack { offset, bytes },
            _ => Slot::Value(decoder.value_of(item, Type::U32)?),
        });
    }
    Ok(slots)
}
