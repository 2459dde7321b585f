//! The functions that the driver provides to kernels.

use std::ffi::CString;

use super::Operation;
use crate::error::Fault;
use crate::machine::Spaces;
use crate::memory::UNDEFINED;
use crate::program::{Function, Instruction, Register, Slot, Source};

mod printf;

/// The size of a device's heap, unless an application changes it. No allocation can be larger.
const HEAP_BYTES: u64 = 8 << 20;

pub(crate) struct Provided {
    pub(crate) name: &'static str,
    parameters: usize,
    has_result: bool,
    /// What it does for one lane.
    call: fn(&mut Spaces, usize, [u64; 2]) -> Result<u64, Fault>,
}

pub(crate) const FUNCTIONS: [Provided; 3] = [
    Provided { name: "vprintf", parameters: 2, has_result: true, call: printf::print },
    Provided { name: "malloc", parameters: 1, has_result: true, call: allocate },
    Provided { name: "free", parameters: 1, has_result: false, call: free },
];

fn allocate(spaces: &mut Spaces, _: usize, [bytes, _]: [u64; 2]) -> Result<u64, Fault> {
    let fits = bytes <= HEAP_BYTES;
    Ok(if fits { spaces.global.allocate(vec![UNDEFINED; bytes as usize]) } else { 0 })
}

fn free(spaces: &mut Spaces, _: usize, [address, _]: [u64; 2]) -> Result<u64, Fault> {
    if address == 0 || spaces.global.free(address) { Ok(0) } else { Err(Fault::Free(address)) }
}

impl Provided {
    /// Its parameters are in two registers, and its result replaces the first.
    pub(crate) fn function(&self) -> Function {
        let slot = |number| Slot::Value(Source::Register(Register { number, mask: u64::MAX }));
        let call = self.call;
        let body = Operation::plain(move |threads| {
            for lane in threads.lanes {
                let arguments = [0, 1].map(|number| threads.registers[number][lane]);
                threads.registers[0][lane] = call(&mut threads.spaces, lane, arguments)?;
            }
            Ok(())
        });
        let instruction = |(rank, operation)| Instruction { guard: None, operation, rank, line: 0 };
        Function {
            name: CString::new(self.name).unwrap_or_default(),
            parameters: (0..self.parameters).map(slot).collect(),
            results: (0..self.has_result.into()).map(slot).collect(),
            code: [body, Operation::Return].into_iter().enumerate().map(instruction).collect(),
            registers: 2,
            ..Function::default()
        }
    }
}
