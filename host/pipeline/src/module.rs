//! A module of any IR.

use std::collections::BTreeMap;

use bbprof_counters::graph::CallGraph;
use bbprof_counters::{Ir, Listing, Map};
use bbprof_lower as lower;
use bbprof_ptx_rw as ptx;
use bbprof_spirv_rw as spirv;

use crate::options::Options;
use crate::target::Target;

/// Why a module cannot be read or instrumented.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The SPIR-V rewriter refused it.
    #[error(transparent)]
    Spirv(#[from] spirv::Error),
    /// The PTX rewriter refused it.
    #[error(transparent)]
    Ptx(#[from] ptx::Error),
    /// It cannot be lowered to PTX.
    #[error(transparent)]
    Lower(#[from] lower::Error),
    /// The container that it is in cannot be unpacked.
    #[error(transparent)]
    Container(#[from] ptx::ExtractError),
    /// The file holds machine code for these targets, and no PTX.
    #[error(
        "this file has no PTX\nfound: machine code for {}\n\
         help: keep the PTX, with `nvcc -gencode arch=compute_{number},code=compute_{number}` or \
         clang's `--cuda-include-ptx=all`; a cubin keeps it with `-lineinfo`",
        .0.join(", "),
        number = .0.last().map_or("90", |target| target.trim_start_matches("sm_"))
    )]
    OnlyMachineCode(Vec<String>),
    /// The file holds no GPU code at all.
    #[error(
        "this is not SPIR-V or PTX, and has neither inside\n\
         help: compile source first: CUDA with `nvcc -ptx` or `nvcc -arch=sm_90`, OpenCL C with \
         clang and llvm-spirv, OpenMP and OpenACC with GCC's `-foffload=nvptx-none`"
    )]
    NoModule,
}

/// A module that has been read.
#[derive(Debug)]
#[non_exhaustive]
pub enum Module {
    /// SPIR-V.
    Spirv(spirv::Module),
    /// PTX.
    Ptx(ptx::Module),
}

/// A module as a driver takes it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loadable {
    /// Its IR.
    pub ir: Ir,
    /// Its bytes. PTX has no NUL at its end.
    pub code: Vec<u8>,
    /// Its map, if it has counters.
    pub map: Option<Map>,
    /// For SPIR-V that is lowered, the most registers that a kernel may take.
    pub max_registers: Option<u32>,
}

impl Loadable {
    /// Whether this is PTX with counters that recurses or calls through pointers. The driver gives
    /// such code a stack of fixed size, of which counters take some, so the host should add to it.
    pub fn needs_more_stack(&self) -> bool {
        let Some(map) = self.map.as_ref().filter(|_| self.ir == Ir::Ptx) else { return false };
        let (calls, text) = (CallGraph::new(&map.listing), String::from_utf8_lossy(&self.code));
        map.listing.functions.ids().any(|id| calls.is_recursive(id))
            || [".callprototype", ".calltargets"].iter().any(|word| text.contains(word))
    }

    /// This SPIR-V as PTX. [`Target::lowering`] gives the options that suit a device.
    pub fn lower(&self, mut options: lower::Options) -> Result<lower::Lowered, Error> {
        options.max_registers = self.max_registers.or(options.max_registers);
        Ok(lower::lower(&spirv::Module::parse(&self.code)?, &options)?)
    }
}

impl Module {
    /// Reads a module, telling its IR by its content.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let is_cuda_source = || {
            !spirv::Module::has_magic(bytes) && memchr::memmem::find(bytes, b"__global__").is_some()
        };
        match ptx::Module::parse(bytes) {
            Err(ptx::Error::NotPtx) if is_cuda_source() => Err(ptx::Error::NotPtx.into()),
            Err(ptx::Error::NotPtx) => Ok(Self::Spirv(spirv::Module::parse(bytes)?)),
            module => Ok(Self::Ptx(module?)),
        }
    }

    /// The IR that it is written in.
    pub fn ir(&self) -> Ir {
        match self {
            Self::Spirv(_) => Ir::Spirv,
            Self::Ptx(_) => Ir::Ptx,
        }
    }

    /// Its kernels, functions, blocks and instructions.
    pub fn describe(&self) -> Result<Listing, Error> {
        match self {
            Self::Spirv(module) => Ok(spirv::describe(module)?),
            Self::Ptx(module) => Ok(ptx::describe(module)?),
        }
    }

    /// Its entry points, if it is for Vulkan.
    pub fn shader_entries(&self) -> Result<Vec<spirv::ShaderEntry>, Error> {
        match self {
            Self::Spirv(module) => Ok(spirv::shader_entries(module)?),
            Self::Ptx(_) => Ok(Vec::new()),
        }
    }

    /// It with `values` as the defaults of its specialisation constants, and those as `NAME=VALUE`.
    pub fn specialised(self, values: &[(u32, Vec<u8>)]) -> Result<(Self, Vec<String>), Error> {
        let Self::Spirv(module) = self else { return Ok((self, Vec::new())) };
        let (module, used) = module.specialised(values)?;
        Ok((Self::Spirv(module), used))
    }

    /// Whether it has variables in global memory, of which each loaded copy has its own.
    pub fn has_variables(&self) -> bool {
        match self {
            Self::Spirv(module) => module.has_variables(),
            Self::Ptx(module) => declares(module, &[".global"]),
        }
    }

    /// Whether it has constants or textures, which a CUDA host sets in each loaded copy.
    pub fn has_bound_symbols(&self) -> bool {
        matches!(self, Self::Ptx(module) if declares(module, &[".const", ".tex"]))
    }

    /// The module without counters.
    pub fn original(&self) -> Loadable {
        let code = match self {
            Self::Spirv(module) => module.to_loadable_bytes(),
            Self::Ptx(module) => module.to_loadable_text().into_bytes(),
        };
        Loadable { ir: self.ir(), code, map: None, max_registers: None }
    }

    /// The module with the counters that suit `target` best.
    pub fn instrument(&self, options: Options, target: &Target) -> Result<Loadable, Error> {
        self.instrument_within(options, target, BTreeMap::new())
    }

    /// The same, with the named kernels held to so many registers each.
    /// See [`register_cap`](crate::register_cap).
    pub fn instrument_within(
        &self,
        options: Options,
        target: &Target,
        max_registers: BTreeMap<String, u32>,
    ) -> Result<Loadable, Error> {
        let least_cap = max_registers.values().min().copied();
        let (code, map) = match self {
            Self::Ptx(module) => {
                let Options { placement, warps, library, memory, trace } = options;
                let buffer = match target {
                    Target::OpenCl(_) => ptx::Buffer::Argument,
                    Target::Any if module.is_from_opencl() => ptx::Buffer::Argument,
                    Target::Any | Target::Cuda { .. } | Target::Vulkan(_) => ptx::Buffer::Variable,
                };
                let options = ptx::Options { placement, warps, buffer, library, max_registers };
                let counted = ptx::instrument_with(module, &options, memory.then_some(trace))?;
                (counted.text.into_bytes(), counted.map)
            }
            Self::Spirv(module) => {
                let counted = spirv::instrument(module, target.spirv_options(options))?;
                (counted.bytes, counted.map)
            }
        };
        Ok(Loadable { ir: self.ir(), code, map: Some(map), max_registers: least_cap })
    }
}

/// Whether `module` defines anything in one of these state `spaces`.
fn declares(module: &ptx::Module, spaces: &[&str]) -> bool {
    // The text of a string literal is the same in every copy.
    module.to_loadable_text().lines().filter(|line| !line.contains(".b8 $str")).any(|line| {
        let is_linkage = |word: &&str| [".visible", ".weak", ".common"].contains(word);
        line.split_whitespace()
            .find(|word| !is_linkage(word))
            .is_some_and(|own| spaces.contains(&own))
    })
}
