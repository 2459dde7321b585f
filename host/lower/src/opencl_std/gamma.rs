//! `tgamma`. libclc takes it for `exp(lgamma(x))`, which is within OpenCL's 16 ulp only where that
//! logarithm is small. So Γ(x + 1) = x Γ(x) first brings the argument between 1 and 2.

use crate::body::Body;
use crate::code::{Code, Rounding};
use crate::error::Result;
use crate::value::{F64, Scalar};

/// Beyond this the result is infinite or zero.
const FARTHEST: f64 = 200.0;
/// A product of up to 200 factors starts this low, so that it does not overflow.
const SCALE: f64 = 1.0 / (1u128 << 100) as f64 / (1u128 << 100) as f64 / (1u128 << 100) as f64;

/// The product of `first`, `first + 1` and so on, up to but without `end`, times `start`. The
/// errors of all roundings are carried along, so there is in effect only one.
fn rising_product(code: &mut Code, start: Scalar, first: Scalar, end: Scalar) -> (Scalar, Scalar) {
    let (product, error, factor) = (code.copy(start), code.copy(F64.real(0.0)), code.copy(first));
    let head = code.label();
    code.place(head);
    let more = code.relate("lt", factor, end);
    let done = code.when(more);
    let rounded = code.float("mul.rn", [product, factor]);
    let negated = code.negate(rounded);
    let lost = code.fused([product, factor, negated]);
    let (carried, next) =
        (code.fused([error, factor, lost]), code.float("add.rn", [factor, F64.real(1.0)]));
    for (register, value) in [(product, rounded), (error, carried), (factor, next)] {
        code.assign(register, value);
    }
    code.jump(head);
    code.place(done);
    (code.float("add.rn", [product, error]), factor)
}

impl Body<'_, '_> {
    pub(super) fn gamma(&mut self, argument: Scalar) -> Result<Scalar> {
        let code = &mut self.code;
        let (x, one) = (code.convert(argument, F64, Rounding::NEAREST), F64.real(1.0));
        let (magnitude, floor) = (code.float("abs", [x]), code.whole("rmi", x));
        let (is_near, is_high) =
            (code.relate("lt", magnitude, F64.real(FARTHEST)), code.relate("ge", x, one));
        let is_fractional = code.relate("ne", x, floor);
        let is_regular = code.or(is_high, is_fractional);
        let is_reduced = code.and(is_near, is_regular);

        // From 1 up, the factors run from the reduced argument to `x`. Below, the other way.
        let fraction = code.float("sub.rn", [x, floor]);
        let reduced = code.float("add.rn", [fraction, one]);
        let (first, end) = (code.select(is_high, reduced, x), code.select(is_high, x, one));
        let end = code.select(is_reduced, end, first);
        let is_large = code.relate("gt", magnitude, one);
        let scale = code.select(is_large, F64.real(SCALE), one);
        let (product, reached) = rising_product(code, scale, first, end);
        let reduced = code.select(is_high, reduced, reached);
        let base = code.select(is_reduced, reduced, x);

        let base = self.call_library("tgamma", &[base], None)?[0];
        let code = &mut self.code;
        let (raised, lowered) =
            (code.float("mul.rn", [base, product]), code.float("div.rn", [base, product]));
        let (raised, lowered) =
            (code.float("div.rn", [raised, scale]), code.float("mul.rn", [lowered, scale]));
        let moved = code.select(is_high, raised, lowered);
        let result = code.select(is_reduced, moved, base);

        // libclc has +∞ at both zeros, and far below zero, where the result underflows.
        let halved = code.float("mul.rn", [floor, F64.real(0.5)]);
        let whole = code.whole("rmi", halved);
        let is_even = code.relate("eq", halved, whole);
        let vanished = code.select(is_even, F64.real(0.0), F64.real(-0.0));
        let is_low = code.relate("le", x, F64.real(-FARTHEST));
        let vanishes = code.and(is_low, is_fractional);
        let result = code.select(vanishes, vanished, result);
        let (is_zero, pole) = (code.relate("eq", x, F64.real(0.0)), code.float("rcp.rn", [x]));
        let result = code.select(is_zero, pole, result);
        Ok(code.convert(result, argument.kind, Rounding::NEAREST))
    }
}
