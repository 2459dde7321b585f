//! Numbers as people read them.

/// `value` with three significant digits, or all of its whole ones.
pub fn decimal(value: f64) -> String {
    let places = match value {
        99.95.. => 0,
        9.995.. => 1,
        0.1.. | 0.0 => 2,
        _ => 3,
    };
    format!("{value:.places$}")
}

/// A mean, which is often whole.
pub fn mean(value: f64) -> String {
    match value {
        100.0.. => count(value.round() as u128),
        _ => format!("{value:.1}").trim_end_matches(".0").into(),
    }
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    for unit in units {
        value /= step;
        if value < 999.5 {
            return format!("{} {unit}", decimal(value));
        }
    }
    format!("{value:.2e} {}", units.last().unwrap_or(&""))
}

/// Every digit, in groups of three.
pub fn exact(count: impl Into<u128>) -> String {
    let digits = count.into().to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// Exact up to five digits, and then rounded: `1.05 M`.
pub fn count(count: impl Into<u128>) -> String {
    match count.into() {
        small @ ..100_000 => exact(small),
        large => scaled(large as f64, 1000.0, &["k", "M", "G", "T", "P", "E"]),
    }
}

/// `1 launch`, `3 launches`.
pub fn counted(number: impl Into<u128>, one: &str, many: &str) -> String {
    let number = number.into();
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// In binary units: `1.50 MiB`.
pub fn bytes(bytes: impl Into<u128>) -> String {
    match bytes.into() {
        small @ ..1024 => format!("{small} B"),
        large => scaled(large as f64, 1024.0, &["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]),
    }
}

/// In decimal units: `1.50 GB/s`, for the `unit` `B/s`.
pub fn rate(value: f64, unit: &str) -> String {
    scaled(value, 1000.0, &["k", "M", "G", "T", "P"]) + unit
}

/// `12.3 µs`.
pub fn time(ns: u64) -> String {
    match ns {
        ..1000 => format!("{ns} ns"),
        1_000_000_000.. => format!("{} s", decimal(ns as f64 / 1e9)),
        _ => scaled(ns as f64, 1000.0, &["µs", "ms", "s"]),
    }
}

/// `part` over `whole`, where nothing of nothing is zero.
pub fn share(part: impl Into<u128>, whole: impl Into<u128>) -> f64 {
    part.into() as f64 / whole.into().max(1) as f64
}

/// Only none is 0%, and only all is 100%.
pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.01 {
        "<1%".into()
    } else if share > 0.99 && share < 1.0 {
        ">99%".into()
    } else {
        format!("{}%", (share * 100.0).round())
    }
}

/// A launch size, without its trailing ones: `1024×768`.
pub fn dimensions(size: [u64; 3]) -> String {
    let used = size.iter().rposition(|&extent| extent != 1).unwrap_or(0);
    size[..=used].iter().map(u64::to_string).collect::<Vec<_>>().join("×")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_moves_to_the_next_unit() {
        assert_eq!(count(99_999u64), "99,999");
        assert_eq!(count(999_499u64), "999 k");
        assert_eq!(count(999_500u64), "1.00 M");
        assert_eq!(count(u128::MAX), "3.40e20 E");
        assert_eq!(bytes(3u64 << 19), "1.50 MiB");
        assert_eq!(time(12_340), "12.3 µs");
        assert_eq!([0.0, 0.001, 0.999, 1.0].map(percent), ["0%", "<1%", ">99%", "100%"]);
    }
}
