//! The linker, and the options of compilers.

use std::ffi::{OsStr, c_int, c_uint};
use std::os::unix::ffi::OsStrExt;

use super::pointers::{Address, In, Out};
use crate::driver::{Link, LinkId, Result, Status, trace};
use crate::error::{LoadError, stop};

/// The `CUjitInputType` that it takes.
const PTX: c_int = 1;

/// The `CUjit_option`s that matter. The others tune machine code, of which there is none.
#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    most_registers: Option<u8>,
    /// A buffer for errors, and its size.
    log: Option<(Address, usize)>,
}

impl Options {
    pub(super) fn new(count: c_uint, names: In<c_int>, values: In<Address>) -> Result<Self> {
        const MOST_REGISTERS: c_int = 0;
        const INFORMATION: c_int = 3;
        const ERRORS: c_int = 5;
        let (names, values) = (names.array(count as usize)?, values.array(count as usize)?);
        let find = |wanted| names.iter().position(|&name| name == wanted).map(|at| values[at]);
        // The option after each buffer's is that of its size, which is an `unsigned int`.
        let buffer = |name| Some((find(name)?, find(name + 1)?.number() as u32 as usize));
        for (start, room) in [INFORMATION, ERRORS].into_iter().filter_map(buffer) {
            start.on_host().set_text(room, "")?;
        }
        const CACHE_MODE: c_int = 14;
        find(CACHE_MODE).inspect(|mode| trace(format_args!("cache mode {}", mode.number())));
        let most_registers = find(MOST_REGISTERS).map(|value| value.number() as u8);
        Ok(Self { most_registers, log: buffer(ERRORS) })
    }

    pub(super) fn log(self, error: &LoadError) {
        if let Some((start, room)) = self.log {
            // It was written to once already.
            let _ = start.on_host().set_text(room, &error.to_string());
        }
    }
}

pub(super) fn read(path: In<u8>) -> Result<Vec<u8>> {
    std::fs::read(OsStr::from_bytes(path.terminated()?)).map_err(|_| Status::FileNotFound)
}

fn add(link: &mut Link, kind: c_int, input: &[u8], options: Options) {
    if kind != PTX {
        stop(format!("the linker takes PTX, and no input of kind {kind}"));
    }
    link.modules.extend(input.split(|&byte| byte == 0).next().map(Vec::from));
    link.most_registers = options.most_registers.or(link.most_registers);
}

entry_points! {
    driver, null;

    cuLinkCreate 5050, cuLinkCreate_v2 6050: (count: c_uint, names: In<c_int>, values: In<Address>, link: Out<LinkId>) {
        let most_registers = Options::new(count, names, values)?.most_registers;
        link.set(driver.links.add(Link { most_registers, ..Link::default() }))
    }
    cuLinkAddData 5050, cuLinkAddData_v2 6050: (
        link: LinkId, kind: c_int, start: In<u8>, size: usize, name: In<u8>, count: c_uint,
        names: In<c_int>, values: In<Address>
    ) {
        add(driver.links.at(link)?, kind, start.array(size)?, Options::new(count, names, values)?);
        Ok(())
    }
    cuLinkAddFile 5050, cuLinkAddFile_v2 6050: (
        link: LinkId, kind: c_int, path: In<u8>, count: c_uint, names: In<c_int>, values: In<Address>
    ) {
        add(driver.links.at(link)?, kind, &read(path)?, Options::new(count, names, values)?);
        Ok(())
    }
    cuLinkComplete 5050: (link: LinkId, cubin: Out<*const u8>, size: Out<usize>) {
        let link = driver.links.at(link)?;
        link.complete()?;
        size.offer(link.cubin.len());
        cubin.set(link.cubin.as_ptr())
    }
    cuLinkDestroy 5050: (link: LinkId) {
        driver.links.take(link).map(drop)
    }
}
