//! Makes one module of the device code of all files, and the C that carries it.

use std::collections::BTreeSet;

use bbprof_lower::{Host, Options, lower};
use bstr::ByteSlice;

use super::parts::Part;
use super::tools::Work;
use crate::error::{Error, Result, of_file};
use crate::words::literal;

/// The largest group of the runtime, times the largest scalar.
const LOCAL_WORDS: usize = 256 * 2;

pub(super) struct Module {
    pub(super) llvm: Vec<u8>,
    pub(super) spirv: Vec<u8>,
    /// The symbol of each kernel's body, and the kernel's name.
    names: Vec<(String, String)>,
    globals: BTreeSet<String>,
}

fn check_routines(parts: &[Part]) -> Result<()> {
    let mut needs = parts.iter().flat_map(|part| &part.manifest.needs);
    match needs.find(|(name, _)| parts.iter().all(|part| !part.manifest.defines.contains(*name))) {
        Some((name, place)) => Err(Error::Refused {
            place: place.clone(),
            what: format!("no file has compiled `{name}` for the device"),
            help: "give its definition `#pragma acc routine` or `#pragma omp declare target`, and compile that with `bbprof cc`".into(),
        }),
        None => Ok(()),
    }
}

/// The OpenCL C that calls each body from a kernel. The call is on no line, so that reports leave it out.
fn wrappers(parts: &[Part], module: &mut Module) -> String {
    let (mut text, mut taken) = (String::new(), BTreeSet::new());
    for (slot, key) in module.globals.iter().enumerate() {
        text += &format!(
            "__attribute__((always_inline)) int __bbprof_slot_{key}(void) {{ return {slot}; }}\n"
        );
    }
    text.extend(parts.iter().map(|part| part.manifest.helpers.as_str()));
    for entry in parts.iter().flat_map(|part| &part.manifest.kernels) {
        let mut names = std::iter::once(entry.name.clone())
            .chain((2..).map(|count| format!("{}v{count}", entry.name)));
        let name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
        let parts = entry.signature.chars().enumerate().map(|(at, letter)| match letter {
            'w' => (format!("long a{at}"), format!("a{at}")),
            'g' => (format!("global char *a{at}"), format!("a{at}")),
            _ => ("local char *".into(), "(local char *)totals".into()),
        });
        let (types, arguments): (Vec<_>, Vec<_>) = parts.unzip();
        let has_local = entry.signature.ends_with('l');
        let local =
            if has_local { format!("local double totals[{LOCAL_WORDS}];") } else { String::new() };
        text += &format!(
            "#line {line} {}\nvoid {symbol}({}); kernel void {name}({}) {{ {local}\n#line 0\n{symbol}({});\n#line {line}\n}}\n",
            literal(&entry.place.file),
            types.join(", "),
            types[..types.len() - usize::from(has_local)].join(", "),
            arguments.join(", "),
            line = entry.place.line,
            symbol = entry.symbol
        );
        module.names.push((entry.symbol.clone(), name));
    }
    text
}

impl Work<'_> {
    pub(super) fn module(&mut self, parts: &[Part]) -> Result<Module> {
        check_routines(parts)?;
        let globals = parts.iter().flat_map(|part| part.manifest.globals.iter().cloned()).collect();
        let mut module = Module { llvm: Vec::new(), spirv: Vec::new(), names: Vec::new(), globals };
        let mut command = self.clang();
        command.args([
            "-target",
            "spir64",
            "-w",
            "-O2",
            "-Xclang",
            "-disable-llvm-passes",
            "-c",
            "-emit-llvm",
            "-o",
            "-",
            "-x",
            "c",
            "/dev/null",
        ]);
        for (at, part) in parts.iter().enumerate() {
            command
                .args(["-Xclang", "-mlink-bitcode-file", "-Xclang"])
                .arg(self.write(&format!("{at}.bc"), &part.bitcode)?);
        }
        let bodies =
            if let [only] = parts { only.bitcode.clone() } else { self.run(&mut command)? };

        // Linked in this way, only what kernels reach is kept.
        let mut command = self.clang();
        command.args([
            "-target",
            "spir64",
            "-cl-std=CL2.0",
            "-w",
            "-O2",
            "-gline-tables-only",
            "-Xclang",
            "-disable-llvm-passes",
        ]);
        // The folder differs from one build to the next, and the module must not.
        command
            .arg(format!("-fdebug-prefix-map={}=bbprof", self.folder.display()))
            .args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"])
            .arg(self.write("bodies.bc", bodies)?);
        let text = self.run(
            command
                .args(["-S", "-emit-llvm", "-o", "-"])
                .arg(self.write("kernels.cl", wrappers(parts, &mut module))?),
        )?;
        let path = self.write(
            "linked.ll",
            String::from_iter(String::from_utf8_lossy(&text).lines().map(adjusted)),
        )?;

        let mut command = self.clang();
        command.args([
            "-target",
            "spir64",
            "-w",
            if parts.iter().all(|part| part.manifest.is_optimised) { "-O2" } else { "-O0" },
        ]);
        // SPIR-V has neither vector reductions nor the 33 bits of a sum in closed form. Drivers vectorise and unroll.
        command.args([
            "-fno-vectorize",
            "-fno-slp-vectorize",
            "-fno-unroll-loops",
            "-mllvm",
            "-replexitval=never",
            // ptxas unrolls no loop with a 64-bit counter.
            "-mllvm",
            "-indvars-widen-indvars=false",
        ]);
        module.llvm = self.run(command.args(["-S", "-emit-llvm", "-o", "-"]).arg(path))?;
        let path = self.write("all.ll", &module.llvm)?;
        let bitcode = self.run(
            self.clang()
                .args([
                    "-target",
                    "spir64",
                    "-w",
                    "-Xclang",
                    "-disable-llvm-passes",
                    "-c",
                    "-emit-llvm",
                    "-o",
                    "-",
                ])
                .arg(path),
        )?;
        let (path, output) = (self.write("all.bc", bitcode)?, self.folder.join("all.spv"));
        let translated = self
            .run(self.translator().arg("--spirv-max-version=1.2").arg(path).arg("-o").arg(&output));
        translated.map_err(|error| {
            Error::Tool(format!(
                "the kernels have something that SPIR-V lacks: {error}\nhelp: try -O0"
            ))
        })?;
        module.spirv = std::fs::read(&output).map_err(of_file(output))?;
        Ok(module)
    }
}

/// A line of LLVM's text, with what clang has no option for.
fn adjusted(line: &str) -> String {
    match line.strip_suffix('"') {
        // The optimiser narrows integers to any width, unless it knows which are native.
        Some(layout) if line.starts_with("target datalayout") && !line.contains("-n") => {
            format!("{layout}-n8:16:32:64\"\n")
        }
        // These are not for other modules.
        _ if line.starts_with("define ")
            && (line.contains("@__bbprof_slot_") || line.contains("@__bbprof_print_")) =>
        {
            line.replacen("define ", "define internal ", 1) + "\n"
        }
        _ => format!("{line}\n"),
    }
}

impl Module {
    /// The C that defines `__bbprof_image`, and the names of its kernels.
    pub(super) fn image(&self) -> Result<String> {
        let module = bbprof_spirv_rw::Module::parse(&self.spirv)
            .map_err(|cause| Error::Unreadable("llvm-spirv's module", cause.into()))?;
        let mut options = Options::default();
        (options.host, options.architecture) = (Host::OpenCl, 70);
        // Only `acc_on_device` has one.
        let has_constant = self.llvm.contains_str("__spirv_SpecConstant");
        options.constants.extend(has_constant.then(|| (0, 1u32.to_le_bytes().into())));
        let ptx = match lower(&module, &options) {
            Ok(lowered) => format!("{}, 0", literal(lowered.ptx)),
            Err(why) => format!(
                "0, {}",
                literal(format!("its kernels were not lowered to PTX when it was linked: {why}"))
            ),
        };
        let hidden = "__attribute__((visibility(\"hidden\")))";
        let names = String::from_iter(self.names.iter().map(|(symbol, name)| {
            format!("{hidden} const char {symbol}_name[] = {};\n", literal(name))
        }));
        let (declarations, globals): (String, String) = self
            .globals
            .iter()
            .map(|key| {
                (
                    format!("extern void *const __bbprof_global_{key};\n"),
                    format!("&__bbprof_global_{key}, "),
                )
            })
            .unzip();
        Ok(format!(
            "{}{names}{declarations}static _Alignas(4) const char spirv[] = {};\nstatic void *const *const globals[] = {{{globals}0}};\n\
             struct __bbprof_image __bbprof_image = {{spirv, sizeof spirv - 1, {ptx}, globals}};\n\
             __attribute__((constructor(101))) static void start(void) {{ __bbprof_register(&__bbprof_image); }}\n",
            include_str!("../../runtime/interface.h"),
            literal(&self.spirv),
        ))
    }
}
