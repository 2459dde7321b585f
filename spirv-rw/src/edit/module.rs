//! A module as raw words in file order, so that what is not understood passes through.

use std::sync::LazyLock;

use bbprof_counters::limits;
use spirv::Op;

use crate::Error;

pub(crate) const HEADER_WORDS: usize = 5;

/// A SPIR-V id. 0 is never defined, and stands for an operand that is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u32);

impl From<Id> for u32 {
    fn from(id: Id) -> Self {
        id.0
    }
}

/// A SPIR-V module of version 1.0 to 1.6, in either byte order.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) words: Vec<u32>,
    /// The word where each instruction starts, and then the end of the last.
    starts: Vec<u32>,
    big_endian: bool,
    /// NUL bytes after the last instruction.
    padding: usize,
}

/// One instruction of a [`Module`].
#[derive(Clone, Copy, Debug)]
pub struct Inst<'a> {
    /// Its position among the module's instructions.
    pub at: usize,
    /// Its opcode, which need not be a known one.
    pub opcode: u16,
    /// All words after the first, result type and result included.
    pub operands: &'a [u32],
}

impl Module {
    /// Whether `bytes` start with SPIR-V's magic number.
    pub fn has_magic(bytes: &[u8]) -> bool {
        let magic = spirv::MAGIC_NUMBER;
        bytes.starts_with(&magic.to_le_bytes()) || bytes.starts_with(&magic.to_be_bytes())
    }

    /// Splits `bytes` into instructions.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        if !Self::has_magic(bytes) {
            return Err(what_else(bytes));
        }
        if bytes.len() > limits::MODULE_BYTES {
            return Err(Error::TooLarge);
        }
        let big_endian = bytes.starts_with(&spirv::MAGIC_NUMBER.to_be_bytes());
        let decode = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let mut words: Vec<u32> = bytes.as_chunks().0.iter().map(|word| decode(*word)).collect();
        let [_, version, _, bound, _, ..] = words[..] else {
            return Err(Error::Truncated { offset: 0, what: "the header is cut short" });
        };
        let [_, major, minor, _] = version.to_be_bytes();
        if major != 1 || minor > 6 {
            return Err(Error::Version { major, minor });
        }
        if bound > limits::SPIRV_ID_BOUND {
            return Err(Error::IdBound(bound));
        }

        let mut starts = Vec::with_capacity(words.len() / 4);
        let mut at = HEADER_WORDS;
        while bytes[4 * at..].iter().any(|&byte| byte != 0) {
            let offset = 4 * at;
            let length = words.get(at).map_or(1, |first| first >> 16) as usize;
            if length == 0 {
                return Err(Error::Malformed { offset, what: "an instruction has no length" });
            }
            if at + length > words.len() {
                return Err(Error::Truncated { offset, what: "an instruction is cut short" });
            }
            starts.push(at as u32);
            at += length;
        }
        starts.push(at as u32);
        words.truncate(at);
        Ok(Self { words, starts, big_endian, padding: bytes.len() - 4 * at })
    }

    /// The bytes that the module was read from.
    pub fn to_bytes(&self) -> Vec<u8> {
        let encode = if self.big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
        let mut bytes: Vec<u8> = self.words.iter().flat_map(|&word| encode(word)).collect();
        bytes.resize(bytes.len() + self.padding, 0);
        bytes
    }

    /// The module as drivers take it: little-endian, with nothing after the last instruction.
    pub fn to_loadable_bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// The major and minor version of SPIR-V.
    pub fn version(&self) -> (u8, u8) {
        let [_, major, minor, _] = self.words[1].to_be_bytes();
        (major, minor)
    }

    /// A number larger than every id.
    pub fn bound(&self) -> u32 {
        self.words[3]
    }

    /// Whether it has program-scope variables in global memory.
    pub fn has_variables(&self) -> bool {
        let global = spirv::StorageClass::CrossWorkgroup as u32;
        self.instructions().any(|inst| inst.is(Op::Variable) && inst.word(2) == global)
    }

    /// Every instruction, in order.
    pub fn instructions(&self) -> impl Iterator<Item = Inst<'_>> + Clone {
        self.range(0..self.len())
    }

    pub(crate) fn range(
        &self,
        range: std::ops::Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Inst<'_>> + Clone {
        range.map(|at| self.inst(at))
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn inst(&self, at: usize) -> Inst<'_> {
        let words = &self.words[self.start(at)..self.start(at + 1)];
        Inst { at, opcode: words[0] as u16, operands: &words[1..] }
    }

    /// The word where instruction `at` starts, or for `len()` the end of the module.
    pub(crate) fn start(&self, at: usize) -> usize {
        self.starts[at] as usize
    }

    pub(crate) fn malformed(&self, at: usize, what: &'static str) -> Error {
        Error::Malformed { offset: 4 * self.start(at), what }
    }

    pub(crate) fn truncated(&self, at: usize, what: &'static str) -> Error {
        Error::Truncated { offset: 4 * self.start(at), what }
    }
}

impl Inst<'_> {
    /// The opcode, if it is a known one.
    pub fn op(self) -> Option<Op> {
        // `from_u32` is a jump that the processor cannot predict.
        static CORE: LazyLock<[Option<Op>; 512]> =
            LazyLock::new(|| std::array::from_fn(|opcode| Op::from_u32(opcode as u32)));
        CORE.get(usize::from(self.opcode))
            .map_or_else(|| Op::from_u32(self.opcode.into()), |&op| op)
    }

    /// Whether the opcode is `op`.
    pub fn is(self, op: Op) -> bool {
        u32::from(self.opcode) == op as u32
    }

    /// Operand `n`, or 0 if there is none.
    pub fn word(self, n: usize) -> u32 {
        self.operands.get(n).copied().unwrap_or(0)
    }

    /// Operand `n` as an id.
    pub fn id(self, n: usize) -> Id {
        Id(self.word(n))
    }

    /// The string that starts at operand `n`, and the operand after it.
    pub fn string(self, n: usize) -> (String, usize) {
        let bytes = self.operands.iter().skip(n).flat_map(|word| word.to_le_bytes());
        let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        (String::from_utf8_lossy(&bytes).into_owned(), n + bytes.len() / 4 + 1)
    }
}

fn what_else(bytes: &[u8]) -> Error {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]);
    if text.contains("; SPIR-V") || text.contains("OpCapability") {
        return Error::Assembly;
    }
    let found = match bytes {
        [] => "an empty file",
        [b'B', b'C', 0xc0, 0xde, ..] => "LLVM bitcode, which `llvm-spirv` translates",
        [0xef, 0xbb, 0xbf, rest @ ..] if Module::has_magic(rest) => {
            "a byte-order mark ahead of the magic number: the module was saved as text"
        }
        [0x7f, b'E', b'L', b'F', ..] => "an ELF file",
        _ if text.contains("kernel") && text.contains('{') => "source code",
        _ => "no magic number",
    };
    Error::NotSpirv { found }
}
