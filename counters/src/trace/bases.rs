//! Which parameter an address is made from.
//!
//! Buffers lie elsewhere in each run, and an offset into one does not. A wrong guess costs only that.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Gives each value the first of the numbered `roots` that `flows` lead from to it.
pub fn spread_bases<Value: Copy + Eq + Hash>(
    roots: impl IntoIterator<Item = (Value, u32)>,
    flows: impl IntoIterator<Item = (Value, Value)>,
) -> FxHashMap<Value, u32> {
    let (mut onward, mut bases) = (FxHashMap::<Value, Vec<Value>>::default(), FxHashMap::default());
    flows.into_iter().for_each(|(from, to)| onward.entry(from).or_default().push(to));
    for (root, base) in roots {
        let mut pending = vec![root];
        while let Some(value) = pending.pop() {
            bases.entry(value).or_insert(base);
            pending.extend(onward.remove(&value).into_iter().flatten());
        }
    }
    bases
}
