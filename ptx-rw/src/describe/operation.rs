//! What one execution of an instruction does, read from its opcode.

use bbprof_counters::{Class, Flops, Operation, Precision, Unit};

use super::memory;
use crate::syntax::words;

/// An opcode, split at its dots.
pub(super) struct Opcode<'a> {
    pub(super) mnemonic: &'a str,
    pub(super) modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    fn new(text: &'a str) -> Self {
        let mut parts = text.split('.').map(str::trim_ascii);
        Self { mnemonic: parts.next().unwrap_or_default(), modifiers: parts.collect() }
    }

    pub(super) fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    pub(super) fn types(&self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.modifiers.iter().copied().filter(|name| words::type_bits(name).is_some())
    }

    pub(super) fn lanes(&self) -> u64 {
        self.modifiers.iter().find_map(|name| words::vector_lanes(name)).unwrap_or(1)
    }

    /// The numbers in a modifier such as `m16n8k16`. `k` is 1 where there is none.
    pub(super) fn shape(&self) -> Option<[u64; 3]> {
        self.modifiers.iter().find_map(|name| {
            let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k').unwrap_or((rest, "1"));
            let [m, n, k] = [m, n, k].map(|size| size.parse::<u16>().ok().map(u64::from));
            Some([m?, n?, k?])
        })
    }

    /// The precision of a floating-point instruction's result, and how many numbers that packs.
    fn float(&self) -> Option<(Precision, u32)> {
        let name = self.types().next()?;
        let (name, packed) = name.strip_suffix("x2").map_or((name, 1), |name| (name, 2));
        let is_float = matches!(name, "f16" | "bf16" | "f32" | "f64");
        Some((precision(name).filter(|_| is_float)?, packed))
    }
}

fn precision(name: &str) -> Option<Precision> {
    Some(match name {
        "e2m1" => Precision::F4,
        "e2m3" | "e3m2" => Precision::F6,
        "e4m3" | "e5m2" => Precision::F8,
        "f16" => Precision::F16,
        "bf16" => Precision::Bf16,
        "tf32" => Precision::Tf32,
        "f32" => Precision::F32,
        "f64" => Precision::F64,
        "b1" => Precision::B1,
        "s4" | "u4" => Precision::I4,
        "s8" | "u8" => Precision::I8,
        _ => return None,
    })
}

/// The class of a mnemonic, before its modifiers are looked at.
fn family(mnemonic: &str) -> Option<Class> {
    Some(match mnemonic {
        "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rem" | "abs" | "neg" | "min" | "max"
        | "copysign" | "addc" | "subc" | "madc" | "mul24" | "mad24" | "sad" | "dp4a" | "dp2a"
        | "shl" | "shr" | "shf" | "popc" | "clz" | "bfind" | "fns" | "brev" | "bfe" | "bfi"
        | "szext" | "bmsk" | "mapa" | "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl"
        | "vshr" | "vmad" | "vadd2" | "vsub2" | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2"
        | "vadd4" | "vsub4" | "vavrg4" | "vabsdiff4" | "vmin4" | "vmax4" => Class::Integer,
        "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => Class::Math,
        "mma" | "wmma" | "wgmma" | "tcgen05" => Class::Tensor,
        "set" | "setp" | "selp" | "slct" | "testp" | "and" | "or" | "xor" | "not" | "cnot"
        | "lop3" | "isspacep" | "istypep" | "vset" | "vset2" | "vset4" => Class::Logic,
        "cvt" | "cvta" => Class::Convert,
        "mov" | "prmt" | "getctarank" => Class::Move,
        "ld" | "ldu" | "st" | "cp" | "ldmatrix" | "stmatrix" | "multimem" | "prefetch"
        | "prefetchu" | "tex" | "tld4" | "txq" | "suld" | "sust" | "suq" | "discard"
        | "applypriority" | "tensormap" => Class::Memory,
        "atom" | "red" | "sured" => Class::Atomic,
        "bar" | "barrier" | "membar" | "fence" | "mbarrier" | "griddepcontrol" => Class::Barrier,
        "shfl" | "vote" | "match" | "redux" | "activemask" | "elect" | "movmatrix" => {
            Class::Collective
        }
        "bra" | "brx" | "ret" | "exit" | "trap" => Class::Control,
        "call" => Class::Call,
        "alloca"
        | "stacksave"
        | "stackrestore"
        | "brkpt"
        | "nanosleep"
        | "pmevent"
        | "setmaxnreg"
        | "createpolicy"
        | "clusterlaunchcontrol" => Class::Other,
        _ => return None,
    })
}

pub(super) fn is_known(mnemonic: &str) -> bool {
    family(mnemonic).is_some()
}

/// The operation of the opcode `text`. What it copies, if it is a copy, is left unsized.
pub(super) fn of(text: &str) -> Operation {
    let opcode = Opcode::new(text);
    let class = class(&opcode);
    let moves_bytes = matches!(class, Class::Memory | Class::Atomic);
    Operation {
        opcode: text.split_ascii_whitespace().collect(),
        class,
        flops: flops(&opcode, class),
        accesses: if moves_bytes { memory::accesses(&opcode) } else { Vec::new() },
    }
}

fn class(opcode: &Opcode) -> Class {
    let begins = |stems: &[&str]| {
        opcode.modifiers.iter().any(|name| stems.iter().any(|stem| name.starts_with(stem)))
    };
    match (family(opcode.mnemonic).unwrap_or(Class::Other), opcode.mnemonic) {
        (Class::Integer, _) if opcode.float().is_some() => Class::Float,
        // A reciprocal that is rounded correctly is how compilers write a division of 1.
        (_, "rcp") if !opcode.has("approx") => Class::Float,
        // Parameters are registers or constants of the launch, whatever the opcode says.
        (_, "ld" | "st") if begins(&["param"]) => Class::Move,
        (_, "cp" | "wgmma" | "tcgen05")
            if begins(&["commit", "wait", "fence", "mbarrier"]) && !begins(&["shared"]) =>
        {
            Class::Barrier
        }
        (_, "cp") if opcode.has("mbarrier") => Class::Barrier,
        (_, "cp" | "multimem") if begins(&["red"]) => Class::Atomic,
        (_, "wmma") if !opcode.has("mma") => Class::Memory,
        (_, "tcgen05") if !opcode.has("mma") => Class::Other,
        (class, _) => class,
    }
}

fn flops(opcode: &Opcode, class: Class) -> Option<Flops> {
    let (unit, each) = match (class, opcode.mnemonic) {
        (Class::Tensor, _) => return tensor_share(opcode),
        (Class::Float, "add" | "sub" | "mul" | "div" | "rcp") => (Unit::Arithmetic, 1),
        (Class::Float, "fma" | "mad") => (Unit::Arithmetic, 2),
        (Class::Atomic, "atom" | "red") if opcode.has("add") => (Unit::Arithmetic, opcode.lanes()),
        (Class::Math, _) => (Unit::Math, 1),
        _ => return None,
    };
    let (precision, packed) = opcode.float()?;
    Some(Flops { unit, precision, count: each as u32 * packed })
}

/// One thread's part of the 2MNK operations of a matrix product.
fn tensor_share(opcode: &Opcode) -> Option<Flops> {
    let [m, n, k] = opcode.shape()?;
    // The types are those of D, A, B and C, except that `wmma` leaves out half-precision A and B.
    let types: Vec<&str> = opcode.types().collect();
    let precision = if types.len() == 2 { Precision::F16 } else { precision(types.get(1)?)? };
    let threads = match (opcode.mnemonic, [m, n, k], precision) {
        ("wgmma", ..) => 128,
        // A warp does four of these products at once.
        ("mma", [8, 8, 4], Precision::F16) => 8,
        _ => 32,
    };
    Some(Flops { unit: Unit::Tensor, precision, count: (2 * m * n * k / threads).try_into().ok()? })
}
