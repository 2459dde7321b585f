//! Copies of the application's structures.
//!
//! Vulkan ignores some pointers, which may then dangle, and a chain may hold structures of unknown size.
//! So those are read through a pipe, which fails where a load would crash.

use std::ffi::{CStr, c_char, c_void};
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use ash::vk::{BaseOutStructure, StructureType, TaggedStructure};

/// No structure of a chain is larger.
const LINK_BYTES: usize = 1024;
const MOST_LINKS: usize = 256;
const MOST_ARRAY_BYTES: usize = 1 << 20;
/// The smallest page, which a pipe takes at once.
const PAGE: usize = 4096;

pub(super) type Link = *mut BaseOutStructure<'static>;

/// The `count` elements at `start`, which may be null if there are none.
pub(super) unsafe fn array<'a, T>(start: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        Ok(count) if !start.is_null() => unsafe { std::slice::from_raw_parts(start, count) },
        _ => &[],
    }
}

pub(super) unsafe fn text(start: *const c_char) -> Option<String> {
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_string_lossy().into())
}

/// The structures of a chain that is known to be valid.
pub(super) unsafe fn links(first: *const c_void) -> impl Iterator<Item = Link> {
    let valid = |link: Link| (!link.is_null()).then_some(link);
    std::iter::successors(valid(first as Link), move |&link| valid(unsafe { (*link).p_next }))
}

pub(super) unsafe fn find<'a, T: TaggedStructure>(first: *const c_void) -> Option<&'a T> {
    unsafe {
        links(first).find(|&link| (*link).s_type == T::STRUCTURE_TYPE).map(|link| &*link.cast())
    }
}

/// Joins `all` into a chain, and gives its start.
pub(super) unsafe fn joined(all: &[Link]) -> *const c_void {
    all.iter().rfold(null_mut(), |next, &link| unsafe {
        (*link).p_next = next;
        link
    }) as _
}

#[derive(Default)]
pub(super) struct Arena {
    blocks: Vec<Vec<u64>>,
    pipe: Option<io::Result<(PipeReader, PipeWriter)>>,
}

impl Arena {
    /// A copy of so many `bytes`, and how many of them could be read. The others are zeros.
    fn read(&mut self, start: *const u8, bytes: usize) -> (*mut u8, usize) {
        let (mut block, mut done) = (vec![0u64; bytes.div_ceil(8)], 0);
        let copy = block.as_mut_ptr().cast::<u8>();
        self.blocks.push(block);
        while let (Ok((reader, writer)), true) =
            (self.pipe.get_or_insert_with(io::pipe), done < bytes)
        {
            let from = start.wrapping_add(done);
            let part = (PAGE - from.addr() % PAGE).min(bytes - done);
            // A sanitiser would check the C library's `write`.
            let written = unsafe { libc::syscall(libc::SYS_write, writer.as_raw_fd(), from, part) };
            let into = unsafe { std::slice::from_raw_parts_mut(copy.add(done), part) };
            if written != part as i64 || reader.read_exact(into).is_err() {
                break;
            }
            done += part;
        }
        (copy, done)
    }

    /// Call this after the last copy. It fails if they could not be made.
    pub(super) fn close(&mut self) -> io::Result<()> {
        self.pipe.take().map_or(Ok(()), |pipe| pipe.map(drop))
    }

    pub(super) fn keep<T: Copy>(&mut self, value: T) -> *mut T {
        let mut block = vec![0u64; size_of::<T>().div_ceil(8)];
        let copy = block.as_mut_ptr().cast::<T>();
        self.blocks.push(block);
        unsafe { copy.write(value) };
        copy
    }

    /// Null, if it cannot be read.
    pub(super) fn array<T: Copy>(&mut self, start: *const T, count: u32) -> *mut T {
        let bytes = size_of::<T>() * count as usize;
        if start.is_null() || !(1..=MOST_ARRAY_BYTES).contains(&bytes) {
            return null_mut();
        }
        let (copy, done) = self.read(start.cast(), bytes);
        if done == bytes { copy.cast() } else { null_mut() }
    }

    /// The same for one structure, which must also have its type.
    pub(super) fn tagged<T: Copy + TaggedStructure>(&mut self, start: *const T) -> *mut T {
        let copy = self.array(start, 1);
        let is_right =
            !copy.is_null() && unsafe { *copy.cast::<StructureType>() } == T::STRUCTURE_TYPE;
        if is_right { copy } else { null_mut() }
    }

    /// Copies of the structures of a chain, without what they point to.
    pub(super) fn chain(&mut self, first: *const c_void) -> Vec<Link> {
        let (mut all, mut next) = (Vec::new(), first as Link);
        while !next.is_null() && all.len() < MOST_LINKS {
            let (copy, done) = self.read(next.cast(), LINK_BYTES);
            if done < size_of::<BaseOutStructure>() {
                break;
            }
            let link: Link = copy.cast();
            all.push(link);
            next = unsafe { (*link).p_next };
        }
        all
    }
}
