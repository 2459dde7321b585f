//! Joins loads of neighbouring scalars. Clang splits the load of a vector whose lanes are used apart,
//! and ptxas, which does not know their alignment, would leave them so.

use super::{Code, Line, list};
use crate::value::{Kind, Scalar};

/// The most bytes that one load moves.
const WIDEST: u64 = 16;
/// How many lines back a load looks for one to join.
const REACH: usize = 64;

/// A load that is not volatile, of a scalar at an offset from a register.
pub(crate) struct ScalarLoad {
    /// What follows `ld`, up to the type.
    pub(crate) space: String,
    pub(crate) base: Scalar,
    pub(crate) offset: u64,
    pub(crate) alignment: u64,
    pub(crate) kind: Kind,
}

/// Such a load, with the registers of the lanes from its own on.
pub(super) struct Load {
    first: ScalarLoad,
    address: String,
    lanes: Vec<Scalar>,
}

impl Load {
    /// The lane that `other` would be, within the piece that the alignment vouches for.
    fn lane_of(&self, other: &ScalarLoad) -> Option<usize> {
        let (own, bytes) = (&self.first, other.kind.bytes());
        let distance =
            other.offset.checked_sub(own.offset).filter(|own| own.is_multiple_of(bytes))?;
        let is_alike = own.base == other.base && own.space == other.space && own.kind == other.kind;
        (is_alike && distance < own.alignment.min(WIDEST).min(4 * bytes))
            .then_some((distance / bytes) as usize)
    }

    pub(super) fn text(&self) -> String {
        let (space, bits, address) =
            (&self.first.space, 8 * self.first.kind.bytes(), &self.address);
        match &self.lanes[..] {
            [only] => format!("ld{space}.u{bits} {only}, {address};"),
            all => format!("ld{space}.v{}.u{bits} {{{}}}, {address};", all.len(), list(all)),
        }
    }
}

impl Code {
    /// Gives the register that `load` fills. `address` spells its base and offset.
    pub(crate) fn load_scalar(&mut self, load: ScalarLoad, address: String) -> Scalar {
        let changes_nothing = |(_, line): &(usize, &Line)| match line {
            Line::Location(_) | Line::Load(_) => true,
            Line::Result { result, otherwise, .. } => otherwise.is_none() && *result != load.base,
            _ => false,
        };
        let mut recent =
            self.lines.iter().enumerate().rev().take(REACH).take_while(changes_nothing);
        let found = recent.find_map(|(at, line)| match line {
            Line::Load(earlier) => Some((at, earlier.lanes.len(), earlier.lane_of(&load)?)),
            _ => None,
        });
        let (_, width, lane) = found.unwrap_or_default();
        let more = Vec::from_iter(
            (width..(lane + 1).next_power_of_two()).map(|_| self.register(load.kind)),
        );
        match found.map(|(at, ..)| &mut self.lines[at]) {
            Some(Line::Load(earlier)) => {
                earlier.lanes.extend(more);
                earlier.lanes[lane]
            }
            _ => {
                let own = more[0];
                self.lines.push(Line::Load(Load { first: load, address, lanes: more }));
                own
            }
        }
    }
}
