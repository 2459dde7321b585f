//! Changes that keep the outer form of an input, so that they reach what is behind its reader.

use rand::Rng;
use rand::seq::{IndexedMutRandom, IndexedRandom};
use rand_pcg::Pcg32;
use serde_json::{Value, json};

/// Copies, moves, drops or overwrites a short run of `items`.
fn shuffle<T: Clone>(items: &mut Vec<T>, longest: usize, random: &mut Pcg32) {
    if items.is_empty() {
        return;
    }
    let [from, to] = [(); 2].map(|()| random.random_range(0..items.len()));
    let run = from..items.len().min(from + random.random_range(1..=longest));
    let piece = items[run.clone()].to_vec();
    match random.random_range(0..4) {
        0 => drop(items.splice(to..to, piece)),
        1 => items.swap(from, to),
        2 => drop(items.drain(run)),
        _ => items[to] = items[from].clone(),
    }
}

pub(crate) fn bytes(input: &mut Vec<u8>, random: &mut Pcg32) {
    match input.choose_mut(random) {
        Some(byte) if random.random() => *byte = random.random(),
        _ => shuffle(input, 16, random),
    }
}

/// Works on the lines of a text, or on its tokens.
pub(crate) fn lines(input: &mut Vec<u8>, random: &mut Pcg32) {
    let ends: &[u8] = if random.random() { b"\n" } else { b" \n,;:.()[]" };
    let mut parts: Vec<&[u8]> = input.split_inclusive(|byte| ends.contains(byte)).collect();
    shuffle(&mut parts, 3, random);
    *input = parts.concat();
}

/// Works on the instructions of a SPIR-V module, or on their operands.
pub(crate) fn words(input: &mut Vec<u8>, random: &mut Pcg32) {
    let words: Vec<u32> = input.as_chunks().0.iter().map(|w| u32::from_le_bytes(*w)).collect();
    let Some((header, mut rest)) = words.split_first_chunk::<5>() else { return };
    let mut instructions = Vec::new();
    while let Some(first) = rest.first() {
        let length = (*first as usize >> 16).clamp(1, rest.len());
        instructions.push(rest[..length].to_vec());
        rest = &rest[length..];
    }
    let (kind, id) = (random.random_range(0..8), random.random_range(0..=header[3]));
    match instructions.choose_mut(random) {
        Some(one) if kind < 5 => {
            let at = random.random_range(0..one.len());
            match kind {
                0 => one.truncate(at + 1),
                1 => one.push(id),
                2 => one[at] = [0, 1, 64, 1 << 31, u32::MAX][random.random_range(0..5)],
                _ => one[at] = id,
            }
            one[0] = (one.len() as u32) << 16 | one[0] & 0xffff;
        }
        _ => shuffle(&mut instructions, 3, random),
    }
    *input = header.iter().chain(&instructions.concat()).flat_map(|w| w.to_le_bytes()).collect();
}

/// Changes one value of a JSON document to another of its type.
pub(crate) fn json(input: &mut Vec<u8>, random: &mut Pcg32) {
    let Ok(mut document) = serde_json::from_slice::<Value>(input) else { return };
    change(&mut document, random);
    *input = document.to_string().into_bytes();
}

fn change(value: &mut Value, random: &mut Pcg32) {
    const NUMBERS: [u64; 9] = [0, 1, 2, 3, 7, 1 << 31, u32::MAX as u64, 1 << 63, u64::MAX];
    const TEXTS: [&str; 6] =
        ["", "\u{1b}[2J\n\r", "</script>", "_Z1kI\u{e9}E", "\u{6838}<(,\"", "k"];
    match value {
        Value::Array(items) => match items.choose_mut(random) {
            Some(item) if random.random_ratio(7, 8) => change(item, random),
            _ => shuffle(items, 2, random),
        },
        Value::Object(fields) => {
            let mut values: Vec<&mut Value> = fields.values_mut().collect();
            let weight = |value: &&mut Value| value.to_string().len().isqrt();
            if let Ok(field) = values.choose_weighted_mut(random, weight) {
                change(field, random);
            }
        }
        Value::String(_) => *value = json!(TEXTS.choose(random)),
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) | Value::Null => *value = json!(NUMBERS.choose(random)),
    }
}
