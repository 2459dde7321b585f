//! The kernel that asks a driver about its compiler, and what it answers.

use std::collections::BTreeMap;

/// Asked at the first chance, since many programs test them, and each probe costs a build.
pub(super) const COMMON: &str = "__OPENCL_C_VERSION__ __OPENCL_VERSION__ __OPENCL_CPP_VERSION__ \
    __cplusplus __clang__ __clang_major__ __GNUC__ __APPLE__ __CUDACC__ __CUDA_ARCH__ __AMD__ \
    __NV_CL_C_VERSION __ENDIAN_LITTLE__ __IMAGE_SUPPORT__ __FAST_RELAXED_MATH__ __restrict__ \
    CL_VERSION_1_1 CL_VERSION_1_2 CL_VERSION_2_0 CL_VERSION_3_0 FP_FAST_FMA FP_FAST_FMAF M_PI \
    NULL cl_khr_fp16 cl_khr_fp64 cl_amd_fp64 cl_khr_subgroups cl_intel_subgroups \
    cl_khr_int64_base_atomics __opencl_c_fp64";

/// The line that the kernel's text ends with.
const END: &str = ".\n";

/// What one compiler, under one set of options, has said so far.
#[derive(Clone, Debug, Default)]
pub(in crate::source) struct Answers {
    /// What each name expands to, if it is a macro. An operator gives "1" or nothing.
    pub(super) values: BTreeMap<String, Option<String>>,
    /// Whether `a * b + c` is rounded once.
    pub(in crate::source) fuses: bool,
    /// Whether `mad` is.
    pub(in crate::source) fuses_mad: bool,
}

/// OpenCL C that writes a digit with a bit for each kind of fusing, and then a line for each question.
pub(super) fn kernel(questions: &[&str], room: usize) -> String {
    let line = |question: &&str| {
        let (test, value) = match question.contains('(') {
            true => ("#if", "1"),
            false => ("#ifdef", *question),
        };
        format!(
            "{test} {question}\n\"{question}=\" BBPROF_VALUE({value}) \"\\n\"\n\
             #else\n\"{question}\\n\"\n#endif\n"
        )
    };
    let lines: String = questions.iter().map(line).collect();
    format!(
        "#define BBPROF_TEXT(...) #__VA_ARGS__\n\
         #define BBPROF_VALUE(...) BBPROF_TEXT(__VA_ARGS__)\n\
         constant char bbprof_text[] =\n{lines}{END:?};\n\
         kernel void bbprof_probe(global char *bbprof_out) {{\n\
             float bbprof_e = (1 + bbprof_out[0]) * 0x1p-13f;\n\
             float bbprof_d = (1 + bbprof_out[2]) * 0x1p-13f;\n\
             float bbprof_c = bbprof_out[1] - 1;\n\
             bbprof_out[0] = '0' + ((1 + bbprof_e) * (1 - bbprof_e) + bbprof_c != 0);\n\
             bbprof_out[0] += 2 * (mad(1 + bbprof_d, 1 - bbprof_d, bbprof_c) != 0);\n\
             for (int bbprof_at = 1; bbprof_at < sizeof bbprof_text && bbprof_at < {room}; bbprof_at++)\n\
                 bbprof_out[bbprof_at] = bbprof_text[bbprof_at - 1];\n\
         }}\n"
    )
}

impl Answers {
    /// Reads what the kernel wrote, if it is whole.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(bytes);
        let (digit, lines) = text.trim_end_matches('\0').strip_suffix(END)?.split_at_checked(1)?;
        let answer = |line: &str| match line.split_once('=') {
            Some((name, value)) => (name.into(), Some(value.into())),
            None => (line.into(), None),
        };
        let (values, bits) = (lines.lines().map(answer).collect(), digit.parse::<u8>().ok()?);
        Some(Self { values, fuses: bits & 1 != 0, fuses_mad: bits & 2 != 0 })
    }

    /// The inverse of [`Self::parse`].
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let line = |(name, value): (&String, &Option<String>)| match value {
            Some(value) => format!("{name}={value}\n"),
            None => format!("{name}\n"),
        };
        let lines: String = self.values.iter().map(line).collect();
        format!("{}{lines}{END}", u8::from(self.fuses) + 2 * u8::from(self.fuses_mad)).into()
    }

    pub(super) fn value(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.as_deref()
    }

    /// The language of a program that names none, as in "CL3.0".
    pub(in crate::source) fn standard(&self) -> String {
        let number = self.value("__OPENCL_C_VERSION__").and_then(|value| value.parse().ok());
        let number: u32 = number.unwrap_or(120);
        format!("CL{}.{}", number / 100, number / 10 % 10)
    }
}
