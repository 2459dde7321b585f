//! `vprintf`. As in the real driver, the host's C library does each conversion.
#![allow(unsafe_code, reason = "it calls snprintf")]

use std::ffi::CString;
use std::io::Write;

use crate::error::Fault;
use crate::machine::Spaces;
use crate::memory::number;
use crate::syntax::Space;

/// Reads one thread's format and arguments.
struct Reader<'s, 'a> {
    spaces: &'s mut Spaces<'a>,
    lane: usize,
    /// Where the arguments that are left start.
    next: u64,
}

impl Reader<'_, '_> {
    fn string(&mut self, start: u64) -> Result<CString, Fault> {
        let bytes =
            (start..).map(|at| Ok(self.spaces.access(self.lane, Space::Generic, at, 1)?[0]));
        let bytes: Result<Vec<u8>, Fault> = bytes.take_while(|byte| *byte != Ok(0)).collect();
        Ok(CString::new(bytes?).unwrap_or_default())
    }

    fn argument(&mut self, bytes: usize) -> Result<u64, Fault> {
        let start = self.next.next_multiple_of(bytes as u64);
        self.next = start + bytes as u64;
        Ok(number(self.spaces.access(self.lane, Space::Generic, start, bytes)?))
    }

    /// `flags` are what stands between the `%` and the `letter`.
    fn convert(&mut self, flags: &[u8], letter: u8) -> Result<Vec<u8>, Fault> {
        let format = CString::new([b"%", flags, &[letter]].concat()).unwrap_or_default();
        let mut text = vec![0u8; 4096];
        let (start, room, specifier) = (text.as_mut_ptr().cast(), text.len(), format.as_ptr());
        // SAFETY: the format has one conversion, whose letter and length decide the argument's type.
        let length = unsafe {
            match letter {
                b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'c' | b'p' => {
                    let bytes = if flags.contains(&b'l') || letter == b'p' { 8 } else { 4 };
                    libc::snprintf(start, room, specifier, self.argument(bytes)?)
                }
                b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G'
                    if !flags.ends_with(b"ll") =>
                {
                    libc::snprintf(start, room, specifier, f64::from_bits(self.argument(8)?))
                }
                b's' if !flags.contains(&b'l') => {
                    let address = self.argument(8)?;
                    libc::snprintf(start, room, specifier, self.string(address)?.as_ptr())
                }
                _ => return Err(Fault::UnknownConversion(format.to_string_lossy().into())),
            }
        };
        text.truncate((length as usize).min(room - 1));
        Ok(text)
    }
}

/// Returns the number of arguments.
pub(super) fn print(
    spaces: &mut Spaces,
    lane: usize,
    [format, next]: [u64; 2],
) -> Result<u64, Fault> {
    let mut reader = Reader { spaces, lane, next };
    let format = reader.string(format)?;
    let (mut rest, mut text, mut arguments) = (format.as_bytes(), Vec::new(), 0);
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' {
            text.push(byte);
            continue;
        }
        let length = rest.iter().take_while(|byte| b"-+ #.0123456789hl".contains(byte)).count();
        let flags = rest.split_off(..length).unwrap_or_default();
        match rest.split_off_first() {
            Some(b'%') | None => text.push(b'%'),
            Some(&letter) => {
                text.extend(reader.convert(flags, letter)?);
                arguments += 1;
            }
        }
    }
    let mut out = std::io::stdout();
    // A kernel cannot tell whether its text arrived.
    let _ = out.write_all(&text).and_then(|()| out.flush());
    Ok(arguments)
}
