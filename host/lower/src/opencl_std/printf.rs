//! `printf`, on the driver's `vprintf`. That knows no vectors and no `hh`, so the format is
//! rewritten, and has to be a constant.

use std::fmt::Write;

use bbprof_spirv_rw::{Id, Inst};

use super::FIRST;
use crate::body::Body;
use crate::code::{Rounding, Sign, list};
use crate::error::{Result, refused, unsupported};
use crate::types::Leaf;
use crate::value::{Base, F64, Kind, Part, Pointer, Scalar, Space, U8, U32, U64, Value, value};

/// The most arguments that `vprintf` takes.
const MOST_ARGUMENTS: usize = 32;

/// One conversion of OpenCL's format.
struct Conversion<'a> {
    /// Its flags, width and precision.
    layout: &'a [u8],
    lanes: usize,
    length: &'a [u8],
    letter: u8,
}

impl<'a> Conversion<'a> {
    /// Takes a conversion from the start of `format`, which is past its `%`.
    fn take(format: &mut &'a [u8]) -> Option<Self> {
        let mut run = |of: &[u8]| {
            format.split_off(..format.iter().take_while(|byte| of.contains(byte)).count())
        };
        let layout = run(b"-+ #.0123456789")?;
        let lanes = match (run(b"v")?, run(b"0123456789")?) {
            ([], _) => 1,
            (_, digits) => str::from_utf8(digits).ok()?.parse().ok()?,
        };
        Some(Self { layout, lanes, length: run(b"hl")?, letter: *format.split_off_first()? })
    }
}

/// A format that `vprintf` understands, and its arguments.
#[derive(Default)]
struct Piece {
    format: Vec<u8>,
    arguments: Vec<Scalar>,
}

impl Body<'_, '_> {
    pub(super) fn printf(&mut self, inst: Inst) -> Result<Value> {
        let format = self.format(inst.id(FIRST))?;
        let misfit = || {
            let what = format!("the printf format {:?}", String::from_utf8_lossy(&format));
            refused(what, "give each of OpenCL's conversions an argument of its type")
        };
        let (mut rest, mut arguments) = (&format[..], inst.operands.iter().skip(FIRST + 1));
        let (mut piece, mut status) = (Piece::default(), U32.constant(0));
        while let Some(&byte) = rest.split_off_first() {
            if byte != b'%' || rest.first() == Some(&b'%') {
                piece.format.push(byte);
                piece.format.extend((byte == b'%').then(|| rest.split_off_first()).flatten());
                continue;
            }
            let conversion = Conversion::take(&mut rest).ok_or_else(misfit)?;
            let lanes = self.value(Id(*arguments.next().ok_or_else(misfit)?))?;
            if lanes.len() != conversion.lanes {
                return Err(misfit());
            }
            for (at, &lane) in lanes.iter().enumerate() {
                if piece.arguments.len() == MOST_ARGUMENTS {
                    status = self.print(std::mem::take(&mut piece), status)?;
                }
                let argument = self.print_argument(&conversion, lane)?.ok_or_else(misfit)?;
                let length: &[u8] = if argument.kind == U64 { b"ll" } else { b"" };
                let start: &[u8] = if at == 0 { b"%" } else { b",%" };
                piece
                    .format
                    .extend([start, conversion.layout, length, &[conversion.letter]].concat());
                piece.arguments.push(argument);
            }
        }
        Ok(value([self.print(piece, status)?]))
    }

    fn format(&mut self, id: Id) -> Result<Vec<u8>> {
        let pointer = self.pointer(id)?;
        let text = match pointer.base {
            Base::Symbol(symbol) => self.unit.texts.get(&symbol.0),
            _ => None,
        };
        let text = text.ok_or_else(|| unsupported("a printf whose format is not constant"))?;
        Ok(text
            .iter()
            .skip(pointer.offset as usize)
            .copied()
            .take_while(|&byte| byte != 0)
            .collect())
    }

    /// `lane` as C passes it to `conversion`, if it is of a type for that.
    fn print_argument(&mut self, conversion: &Conversion, lane: Part) -> Result<Option<Scalar>> {
        let lane = match (conversion.letter, self.as_pointer(lane)) {
            (b's', Ok(pointer)) => Part::Pointer(Pointer { is_generic: true, ..pointer }),
            _ => lane,
        };
        let (lane, code) = (self.materialise(lane)?, &mut self.code);
        Ok(Some(match (conversion.letter, lane.kind) {
            (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', Kind::Float(_)) => {
                code.convert(lane, F64, Rounding::NEAREST)
            }
            (b'c' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X', Kind::Int(_)) => {
                let sign = Sign::of(b"di".contains(&conversion.letter));
                let kind = match conversion.length {
                    b"hh" => U8,
                    b"h" => Kind::Int(16),
                    b"l" | b"ll" => U64,
                    _ => U32,
                };
                let own = code.resize(sign, lane, kind);
                code.widen(sign, own)
            }
            (b's' | b'p', Kind::Pointer(_)) => lane,
            _ => return Ok(None),
        }))
    }

    /// Prints `piece`. Returns -1 if that fails, and otherwise `status`.
    fn print(&mut self, piece: Piece, status: Scalar) -> Result<Scalar> {
        self.unit.support.insert(
            ".extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 arguments)"
                .into(),
        );
        let name = format!("$format{}", self.unit.variables.len());
        let bytes = list(piece.format.iter().chain(&[0]));
        _ = writeln!(self.unit.variables, ".global .u8 {name}[] = {{{bytes}}};");
        let format = Pointer::new(Space::Global, Base::Symbol(self.unit.symbol(name)));

        let (mut leaves, mut size) = (Vec::new(), 0u64);
        for &Scalar { kind, .. } in &piece.arguments {
            leaves.push(Leaf { offset: size.next_multiple_of(kind.bytes()), kind });
            size = size.next_multiple_of(kind.bytes()) + kind.bytes();
        }
        let buffer = Pointer { is_generic: true, ..self.push(size, 8) };
        self.store(buffer, &leaves, &value(piece.arguments), 8.into())?;
        let pointers = self.materialise_all(&[format, buffer].map(Part::Pointer))?;
        let printed = self.code.call("vprintf", &[vec![pointers[0]], vec![pointers[1]]], &[U32])[0];
        let has_failed = self.code.is_negative(printed);
        Ok(self.code.select(has_failed, U32.constant(u64::MAX), status))
    }
}
