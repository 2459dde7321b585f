//! Counts the blocks of a simple PTX kernel without a GPU, by following each thread's integers.
//! Whatever comes from memory is unknown, so no branch may depend on it.

use std::collections::HashMap;

use bbprof_counters::*;

/// The profile of one launch of `name`. `integers` are its arguments that are 32-bit integers.
pub(crate) fn trace(
    listing: Listing,
    name: &str,
    global: [u64; 2],
    local: [u64; 2],
    integers: &[(usize, i64)],
) -> Profile {
    let id = listing.kernels.iter().find(|kernel| kernel.name == name).unwrap().function;
    let function = &listing.functions[id];
    assert!(function.guards.is_empty() && function.calls().next().is_none());
    let mut counts = FunctionCounts::zero(id, function);
    for thread in (0..global[0]).flat_map(|x| (0..global[1]).map(move |y| [x, y])) {
        let mut known: HashMap<String, i64> =
            integers.iter().map(|&(at, value)| (format!("[{name}_param_{at}]"), value)).collect();
        for (axis, (at, size)) in ["x", "y"].into_iter().zip(thread.into_iter().zip(local)) {
            let values = [("tid", at % size), ("ctaid", at / size), ("ntid", size)];
            known.extend(values.map(|(what, value)| (format!("%{what}.{axis}"), value as i64)));
        }
        counts.calls += 1;
        let mut next = Target::Block(BlockId::ENTRY);
        while let Target::Block(from) = next {
            counts.blocks[from] += 1;
            next = run(function, from, &mut known);
            let taken = function
                .edges
                .entries()
                .find(|(_, edge)| edge.from == from && edge.to.block() == next.block());
            counts.edges[taken.unwrap().0] += 1;
        }
    }
    let mut profile = Profile::default();
    let module = profile.modules.push(Module::new(listing, Placement::EveryBlock));
    let mut kernel = KernelProfile::new(name, module);
    (kernel.launches, kernel.work_items, kernel.functions) = (1, counts.calls, vec![counts]);
    profile.kernels.push(kernel);
    profile
}

/// Runs `block`, and says where the thread goes next.
fn run(function: &Function, block: BlockId, known: &mut HashMap<String, i64>) -> Target {
    for instruction in &function.blocks[block].instructions {
        let words = instruction.text.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty());
        match words.collect::<Vec<_>>()[..] {
            ["ret"] => return Target::Return,
            [guard, "bra", _] if known[&guard[1..]] == 0 => {}
            [_, "bra", label] | ["bra" | "bra.uni", label] => {
                let mut blocks = function.blocks.entries();
                return Target::Block(blocks.find(|(_, block)| block.label == label).unwrap().0);
            }
            [opcode, result, ref sources @ ..] => {
                let value = |word: &&str| known.get(*word).copied().or(word.parse().ok());
                let values: Option<Vec<i64>> = sources.iter().map(value).collect();
                match values.and_then(|values| evaluate(opcode, &values)) {
                    Some(value) => known.insert(result.into(), value),
                    None => known.remove(result),
                };
            }
            _ => panic!("cannot follow {}", instruction.text),
        }
    }
    Target::Block(BlockId(block.0 + 1))
}

fn evaluate(opcode: &str, values: &[i64]) -> Option<i64> {
    Some(match (opcode.rsplit_once('.')?.0, values) {
        ("mov" | "ld.param", &[a]) => a,
        ("add", &[a, b]) => a + b,
        ("mad.lo", &[a, b, c]) => a * b + c,
        ("shr", &[a, b]) => a >> b,
        ("or", &[a, b]) => a | b,
        ("setp.eq", [a, b]) => (a == b).into(),
        ("setp.ne", [a, b]) => (a != b).into(),
        ("setp.lt", [a, b]) => (a < b).into(),
        ("setp.ge", [a, b]) => (a >= b).into(),
        _ => return None,
    })
}
