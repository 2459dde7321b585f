//! What one execution of an instruction does, read from its opcode.

use bbprof_counters::{Class, Flops, Operation, Precision, Unit};

use super::memory;
use super::opcode::{Opcode, family, precision};

/// The operation of the opcode `text`. What it copies, if it is a copy, is left unsized.
pub(super) fn of(text: &str) -> Operation {
    let opcode = Opcode::new(text);
    let class = class(&opcode);
    // Parameters are not memory, and neither is the state of a barrier.
    let moves_bytes = !matches!(class, Class::Move | Class::Barrier);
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
        (_, "tcgen05") if opcode.has("cp") => Class::Memory,
        (_, "tcgen05") if !opcode.has("mma") => Class::Other,
        (class, _) => class,
    }
}

fn flops(opcode: &Opcode, class: Class) -> Option<Flops> {
    let (unit, each) = match (class, opcode.mnemonic) {
        (Class::Tensor, _) => return tensor_share(opcode),
        (Class::Float, "add" | "sub" | "mul" | "div" | "rcp") => (Unit::Arithmetic, 1),
        (Class::Float, "fma" | "mad") => (Unit::Arithmetic, 2),
        // A copy's share is known only with its size.
        (Class::Atomic, _) if opcode.is_copy() => return None,
        (Class::Atomic | Class::Memory, _) if opcode.has("add") => {
            (Unit::Arithmetic, opcode.lanes())
        }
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
