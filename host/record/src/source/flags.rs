//! Translates an application's build options, and a device's features, for each tool.

use bbprof_protocol::OpenClDevice;

/// The options of the OpenCL specification that change the code. Vendors' own are left out.
const STANDARD: [&str; 10] = [
    "-cl-single-precision-constant",
    "-cl-denorms-are-zero",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-opt-disable",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
    "-cl-uniform-work-group-size",
];

/// Splits at spaces outside double quotes, as drivers do. Quotes around a macro's whole value stay.
fn words(options: &str) -> Vec<String> {
    let mut is_quoted = false;
    let ends_word = |c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    };
    options.split(ends_word).filter(|word| !word.is_empty()).map(Into::into).collect()
}

fn is_standard(word: &str) -> bool {
    STANDARD.contains(&word) || word.starts_with("-cl-std=")
}

/// The application's options as clang takes them. Paths matter only while includes are looked for.
pub(super) fn for_clang(options: &str, with_paths: bool) -> Vec<String> {
    let (mut flags, mut words) = (vec!["-cl-std=CL1.2".to_owned()], words(options).into_iter());
    while let Some(word) = words.next() {
        let Some(flag) = ["-D", "-U", "-I"].into_iter().find(|flag| word.starts_with(flag)) else {
            flags.extend(is_standard(&word).then_some(word));
            continue;
        };
        let value = if word == flag { words.next().unwrap_or_default() } else { word[2..].into() };
        // Quotes that hold a value with spaces together are not part of it.
        let is_wrapped = flag == "-I" || value.starts_with('"') || value.contains(' ');
        let value = if is_wrapped { value.replace('"', "") } else { value };
        flags.extend((flag != "-I" || with_paths).then(|| format!("{flag}{value}")));
    }
    flags
}

/// Those that still mean something when the driver builds the SPIR-V.
pub(super) fn for_driver(options: &str) -> String {
    words(options).into_iter().filter(|word| is_standard(word)).collect::<Vec<_>>().join(" ")
}

/// Whether a program built with `options` must refuse a launch that leaves a smaller last group.
pub(super) fn needs_even_groups(options: &str) -> bool {
    !["-cl-std=CL2", "-cl-std=CL3"].iter().any(|standard| options.contains(standard))
}

/// What makes clang offer the extensions, features and macros that the device's compiler does.
pub(super) fn for_device(device: &OpenClDevice) -> Vec<String> {
    let names = || device.extensions.split_whitespace().chain(device.features.split_whitespace());
    let enabled: String = names().map(|name| format!(",+{name}")).collect();
    let target = if device.address_bits == 32 { "spir" } else { "spir64" };
    let mut flags: Vec<String> =
        ["-x", "cl", "-w", "-target", target, "-Xclang"].map(Into::into).into();
    flags.push(format!("-cl-ext=-all{enabled}"));
    // clang defines the macros of only those extensions that it knows.
    flags.extend(device.extensions.split_whitespace().map(|name| format!("-D{name}=1")));
    let number = device.version.split_whitespace().nth(1).unwrap_or("1.2").replace('.', "");
    flags.push(format!("-D__OPENCL_VERSION__={number}0"));
    flags.push(
        if device.has_images { "-D__IMAGE_SUPPORT__=1" } else { "-U__IMAGE_SUPPORT__" }.into(),
    );
    flags.extend((!device.is_full_profile).then(|| "-D__EMBEDDED_PROFILE__=1".into()));
    flags
}

/// What makes llvm-spirv write a module that the device loads.
pub(super) fn for_translator(device: &OpenClDevice) -> Vec<String> {
    let versions =
        device.il_versions.split_whitespace().filter_map(|il| il.strip_prefix("SPIR-V_"));
    // Older translators know no later version.
    let newest = versions.max().unwrap_or("1.0").min("1.4");
    let mut flags = vec![format!("--spirv-max-version={newest}")];
    if device.extensions.split_whitespace().any(|name| name == "cl_intel_subgroups") {
        flags.push("--spirv-ext=+SPV_INTEL_subgroups".into());
    }
    flags
}
