//! Joins lists whose entries have keys.

use rustc_hash::FxHashMap;

/// Appends those of `more` that `list` lacks.
pub(super) fn add_new(list: &mut Vec<String>, more: Vec<String>) {
    join(list, more, String::clone, |_, _| ());
}

/// Appends each of `more` to `list`, or adds it to the entry that has its key.
pub(super) fn join<T, Key: Eq + std::hash::Hash>(
    list: &mut Vec<T>,
    more: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> Key,
    add: impl Fn(&mut T, T),
) {
    let mut more = more.into_iter().peekable();
    if more.peek().is_none() {
        return;
    }
    let mut places: FxHashMap<Key, usize> = list.iter().map(&key).zip(0..).collect();
    for item in more {
        let place = *places.entry(key(&item)).or_insert(list.len());
        match list.get_mut(place) {
            Some(own) => add(own, item),
            None => list.push(item),
        }
    }
}
