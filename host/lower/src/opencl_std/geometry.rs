//! The functions that take a vector whole.

use bbprof_spirv_rw::Inst;
use spirv::OpenclStd100Op as Std;

use super::FIRST;
use super::math::rsqrt;
use crate::body::Body;
use crate::error::{Result, mistyped};
use crate::families::dot;
use crate::value::{Scalar, Value, value};

impl Body<'_, '_> {
    pub(super) fn geometry(&mut self, function: Std, inst: Inst) -> Result<Option<Value>> {
        let results = match function {
            Std::cross => self.cross(inst)?,
            Std::length | Std::normalize | Std::fast_length | Std::fast_normalize => {
                let lanes = self.promoted(inst, 0)?;
                self.measure(function, &lanes)?
            }
            Std::distance | Std::fast_distance => {
                let pairs = self.promoted(inst, 0)?.into_iter().zip(self.promoted(inst, 1)?);
                let lanes: Vec<_> = pairs.map(|(a, b)| self.code.float("sub.rn", [a, b])).collect();
                self.measure(
                    if function == Std::distance { Std::length } else { Std::fast_length },
                    &lanes,
                )?
            }
            _ => return Ok(None),
        };
        let kind = self.source.lane(inst.id(0))?;
        Ok(Some(value(results.into_iter().map(|result| self.code.demote(result, kind)))))
    }

    fn promoted(&mut self, inst: Inst, argument: usize) -> Result<Vec<Scalar>> {
        let lanes = self.scalars(inst.id(FIRST + argument))?;
        Ok(lanes.into_iter().map(|lane| self.code.promote(lane)).collect())
    }

    fn cross(&mut self, inst: Inst) -> Result<Vec<Scalar>> {
        let (p, q) = (self.promoted(inst, 0)?, self.promoted(inst, 1)?);
        if p.len() < 3 || p.len() != q.len() {
            return Err(mistyped());
        }
        let mut lanes = vec![p[0].kind.real(0.0); p.len()];
        for (at, (next, last)) in [(1, 2), (2, 0), (0, 1)].into_iter().enumerate() {
            let products = [[p[next], q[last]], [p[last], q[next]]]
                .map(|pair| self.code.float("mul.rn", pair));
            lanes[at] = self.code.float("sub.rn", products);
        }
        Ok(lanes)
    }

    /// The length or the direction of a vector. Only the fast functions may overflow on the way.
    fn measure(&mut self, function: Std, lanes: &[Scalar]) -> Result<Vec<Scalar>> {
        if matches!(function, Std::length | Std::normalize) {
            return self.call_with_vector(&format!("{function:?}"), lanes);
        }
        let code = &mut self.code;
        let square = dot(code, &Vec::from_iter(lanes.iter().map(|&lane| [lane; 2])))?;
        if function == Std::fast_length {
            return Ok(vec![code.float("sqrt.rn", [square])]);
        }
        let (is_zero, inverse) =
            (code.relate("eq", square, square.kind.real(0.0)), rsqrt(code, square));
        let factor = code.select(is_zero, square.kind.real(1.0), inverse);
        Ok(lanes.iter().map(|&lane| code.float("mul.rn", [lane, factor])).collect())
    }
}
