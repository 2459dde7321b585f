//! A module of any IR.

use bbprof_counters::{Ir, Listing, Map, Placement};
use bbprof_spirv_rw as spirv;

use crate::Target;

/// Why a module cannot be read or instrumented.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The SPIR-V rewriter refused it.
    #[error(transparent)]
    Spirv(#[from] spirv::Error),
}

/// A module that has been read.
#[derive(Debug)]
#[non_exhaustive]
pub enum Module {
    /// SPIR-V.
    Spirv(spirv::Module),
}

/// What the user chose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// How to place the counters.
    pub placement: Placement,
}

/// A module as a driver takes it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loadable {
    /// Its IR.
    pub ir: Ir,
    /// Its bytes.
    pub code: Vec<u8>,
    /// Its map, if it has counters.
    pub map: Option<Map>,
}

impl Module {
    /// Reads a module, telling its IR by its content.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self::Spirv(spirv::Module::parse(bytes)?))
    }

    /// The IR that it is written in.
    pub fn ir(&self) -> Ir {
        match self {
            Self::Spirv(_) => Ir::Spirv,
        }
    }

    /// Its kernels, functions, blocks and instructions.
    pub fn describe(&self) -> Result<Listing, Error> {
        match self {
            Self::Spirv(module) => Ok(spirv::describe(module)?),
        }
    }

    /// The module without counters.
    pub fn original(&self) -> Loadable {
        let code = match self {
            Self::Spirv(module) => module.to_loadable_bytes(),
        };
        Loadable { ir: self.ir(), code, map: None }
    }

    /// The module with the counters that suit `target` best.
    pub fn instrument(&self, options: Options, target: &Target) -> Result<Loadable, Error> {
        let (code, map) = match self {
            Self::Spirv(module) => {
                let counted = spirv::instrument(module, target.spirv_options(options))?;
                (counted.bytes, counted.map)
            }
        };
        Ok(Loadable { ir: self.ir(), code, map: Some(map) })
    }
}
