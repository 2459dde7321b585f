//! The parts of an opcode, and the mnemonics that are known.

use bbprof_counters::{Class, Precision};

use crate::edit::words;

/// An opcode, split at its dots.
pub(super) struct Opcode<'a> {
    pub(super) mnemonic: &'a str,
    pub(super) modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut parts = text.split('.').map(str::trim_ascii);
        Self { mnemonic: parts.next().unwrap_or_default(), modifiers: parts.collect() }
    }

    pub(super) fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    pub(super) fn is_copy(&self) -> bool {
        self.mnemonic == "cp" || self.mnemonic == "multimem" && self.has("cp")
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
    pub(super) fn float(&self) -> Option<(Precision, u32)> {
        let name = self.types().next()?;
        let (name, packed) = name.strip_suffix("x2").map_or((name, 1), |name| (name, 2));
        let is_float = matches!(name, "f16" | "bf16" | "f32" | "f64");
        Some((precision(name).filter(|_| is_float)?, packed))
    }
}

pub(super) fn precision(name: &str) -> Option<Precision> {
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
pub(super) fn family(mnemonic: &str) -> Option<Class> {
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
