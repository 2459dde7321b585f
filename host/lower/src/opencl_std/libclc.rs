//! The functions that libclc computes, one lane at a time. Halves are computed as floats.

use bbprof_spirv_rw::Inst;
use spirv::OpenclStd100Op as Std;

use super::FIRST;
use crate::body::Body;
use crate::code::Rounding;
use crate::error::{Result, mistyped};
use crate::types::row;
use crate::unit::Role;
use crate::value::{F32, F64, Kind, Scalar, U32, Value, value};

/// The letter of a type in a C++ name.
fn mangled(kind: Kind) -> char {
    match kind {
        F32 => 'f',
        F64 => 'd',
        _ => 'i',
    }
}

impl Body<'_, '_> {
    pub(super) fn libclc(&mut self, function: Std, inst: Inst) -> Result<Option<Value>> {
        let spelling = format!("{function:?}");
        // What may be less accurate need not be.
        let name = spelling.trim_start_matches("half_").trim_start_matches("native_");
        let has_output = matches!(
            function,
            Std::fract | Std::frexp | Std::lgamma_r | Std::modf | Std::remquo | Std::sincos
        );
        let last = inst.id(inst.operands.len() - 1);
        let output = match has_output {
            true => Some(self.source.lane(self.source.pointee(last)?)?),
            false => None,
        };
        let lanes: Vec<Vec<Scalar>> = match inst.operands.len() - usize::from(has_output) {
            count if count == FIRST + 1 => {
                self.lanes::<1>(inst, FIRST)?.into_iter().map(Vec::from).collect()
            }
            _ => self.lanes::<2>(inst, FIRST)?.into_iter().map(Vec::from).collect(),
        };
        let (kind, mut results, mut outputs) = (self.source.lane(inst.id(0))?, vec![], vec![]);
        for lane in lanes {
            let lane: Vec<_> =
                lane.into_iter().map(|argument| self.code.promote(argument)).collect();
            let both = match (function, &lane[..]) {
                (Std::tgamma, &[x]) => vec![self.gamma(x)?],
                (Std::fmod | Std::remainder | Std::remquo | Std::ldexp | Std::erfc, _) => {
                    self.with_doubles(name, &lane, has_output)?
                }
                _ => {
                    let wide = output.map(|own| if own == U32 { own } else { lane[0].kind });
                    self.call_library(name, &lane, wide)?
                }
            };
            let mut result = self.code.demote(both[0], kind);
            if matches!(function, Std::lgamma | Std::lgamma_r) {
                result = self.upwards_at_infinity(lane[0], result);
            }
            if function == Std::ldexp {
                // libclc makes infinity of a NaN that is scaled up.
                let is_nan = self.code.relate("nan", lane[0], lane[0]);
                result = self.code.select(is_nan, kind.constant(kind.sign_bit() - 1), result);
            }
            if function == Std::fract && kind.bits() == 16 {
                result = self.below_one(result);
            }
            results.push(result);
            outputs.extend(
                output.zip(both.get(1)).map(|(kind, &second)| self.code.demote(second, kind)),
            );
        }
        if let Some(kind) = output {
            let place = self.pointer(last)?;
            self.store(place, &row(kind, outputs.len()), &value(outputs), kind.bytes().into())?;
        }
        Ok(Some(value(results)))
    }

    /// Takes back the rounding of a half's fraction up to 1.
    fn below_one(&mut self, half: Scalar) -> Scalar {
        const ONE: u64 = 0x3c00;
        let is_one = self.code.equals(half.as_int(), ONE);
        self.code.select(is_one, half.kind.constant(ONE - 1), half)
    }

    /// libclc's `lgamma` of -∞ is -∞.
    fn upwards_at_infinity(&mut self, argument: Scalar, result: Scalar) -> Scalar {
        let is_lowest = self.code.relate("eq", argument, argument.kind.real(f64::NEG_INFINITY));
        let positive = self.code.magnitude_bits(result).cast(result.kind);
        self.code.select(is_lowest, positive, result)
    }

    /// A function whose version for floats mistakes subnormal numbers in libclc, computed with
    /// doubles. A remainder's quotient follows, if it is wanted.
    pub(crate) fn with_doubles(
        &mut self,
        name: &str,
        arguments: &[Scalar],
        has_quotient: bool,
    ) -> Result<Vec<Scalar>> {
        let kind = arguments.first().ok_or_else(mistyped)?.kind;
        let widen = |&number: &Scalar| match number.kind {
            Kind::Int(_) => number,
            _ => self.code.convert(number, F64, Rounding::NEAREST),
        };
        let doubles = Vec::from_iter(arguments.iter().map(widen));
        let mut results = self.call_library(name, &doubles, has_quotient.then_some(U32))?;
        results[0] = self.code.convert(results[0], kind, Rounding::NEAREST);
        Ok(results)
    }

    /// Calls a function of scalars, and returns its result and then its `output`.
    pub(super) fn call_library(
        &mut self,
        name: &str,
        arguments: &[Scalar],
        output: Option<Kind>,
    ) -> Result<Vec<Scalar>> {
        let mut signature: String =
            arguments.iter().map(|argument| mangled(argument.kind)).collect();
        signature.extend(output.into_iter().flat_map(|kind| ['P', mangled(kind)]));
        self.call_mangled(name, &signature, arguments, output)
    }

    pub(super) fn call_with_vector(&mut self, name: &str, lanes: &[Scalar]) -> Result<Vec<Scalar>> {
        match lanes {
            [] => Err(mistyped()),
            [_] => self.call_library(name, lanes, None),
            [first, ..] => self.call_mangled(
                name,
                &format!("Dv{}_{}", lanes.len(), mangled(first.kind)),
                lanes,
                None,
            ),
        }
    }

    fn call_mangled(
        &mut self,
        name: &str,
        signature: &str,
        arguments: &[Scalar],
        output: Option<Kind>,
    ) -> Result<Vec<Scalar>> {
        let (library, id) = self.unit.library.find(name, signature)?;
        let returned = library.leaves(library.index.type_of(id))?;
        if returned.is_empty() {
            return Err(mistyped());
        }
        let kinds: Vec<_> = returned.iter().map(|leaf| leaf.kind).chain(output).collect();
        let arguments: Vec<_> = arguments.iter().map(|&argument| vec![argument]).collect();
        let function = self.unit.function(&library, id, Role::Library);
        Ok(self.code.call(&function, &arguments, &kinds))
    }
}
