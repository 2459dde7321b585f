//! The injected library declares drivers' functions by itself. Here they meet the vendors' headers.

use std::collections::BTreeMap;
use std::fs::read_to_string;

use bbprof_tests::tools::{installed, repository};
use regex_lite::Regex;

fn all<const N: usize>(pattern: &str, text: &str) -> Vec<[String; N]> {
    let group = |found: &regex_lite::Captures, n| found.get(n).map_or("", |m| m.as_str()).into();
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(text).map(|found| std::array::from_fn(|n| group(&found, n + 1))).collect()
}

fn ours(file: &str) -> String {
    read_to_string(repository("host/inject/src/api").join(file)).unwrap()
}

#[test]
fn each_cuda_hook_has_the_version_and_the_parameters_of_an_entry_point() {
    let headers = ["cudaTypedefs.h", "cudaProfilerTypedefs.h"].map(|name| {
        read_to_string(installed("cuda", "nvidia/cu13/include").unwrap().join(name)).unwrap()
    });
    let types = all(r"\*PFN_(\w+)\)\s*\(([^;]*)\);", &headers.concat());
    let count = |list: String| if list == "void" { 0 } else { list.split(',').count() };
    let arity = BTreeMap::from_iter(types.into_iter().map(|[name, list]| (name, count(list))));
    let mut checked = 0;
    for [names, list] in
        all(r"((?:cu\w+ \d+(?: [A-Z]+)?,?\s*)+): \(([^)]*)\) \{", &ours("cuda/exports.rs"))
    {
        for [name, stream, version] in all(r"(cu[A-Za-z0-9]+)(?:_v\d)?(_pt\w\w)? (\d+)", &names) {
            let entry = format!("{name}_v{version}{stream}");
            assert_eq!(arity.get(&entry), Some(&list.matches(':').count()), "{entry}");
            checked += 1;
        }
    }
    assert!(checked > 60, "{checked}");
}

#[test]
fn each_opencl_function_has_its_slot_and_its_parameters() {
    let header =
        |name| read_to_string(installed("python", "include/CL").unwrap().join(name)).unwrap();
    let table = header("cl_icd.h");
    let table = table.split_once("struct _cl_icd_dispatch {").unwrap().1;
    // Each branch of an `#if` declares the same slot.
    let mut seen = std::collections::BTreeSet::new();
    let slots = all(r"[ *](cl\w+);", table).into_iter().map(|[name]| name);
    let slots = Vec::from_iter(slots.filter(|name| seen.insert(name.clone())));
    // The parameters of a callback are not the function's.
    let callbacks = Regex::new(r"\)\s*\([^()]*\)").unwrap();
    let prototypes = callbacks.replace_all(&header("cl.h"), ")").into_owned();
    let prototypes = all(r"\n(cl\w+)\(([^;]*);", &prototypes);
    let arity = BTreeMap::from_iter(
        prototypes.into_iter().map(|[name, list]| (name, list.split(',').count())),
    );
    let declared =
        all(r"(\d+) (cl\w+)\(([^)]*)\)", &(ours("opencl/hooked.rs") + &ours("opencl/driver.rs")));
    assert!(declared.len() > 50);
    for [slot, name, list] in declared {
        assert_eq!(slots[slot.parse::<usize>().unwrap()], name);
        assert_eq!(arity[&name], list.matches(": ").count(), "{name}");
    }
}

/// The patterns in the first column of `docs/entry-points.md`, in which `*` stands for any letters.
fn listed() -> Vec<Regex> {
    let manual = read_to_string(repository("docs/entry-points.md")).unwrap();
    let first_cells = manual.lines().filter_map(|row| row.strip_prefix("| ")?.split('|').next());
    let names = first_cells.flat_map(|cell| all(r"`((?:cl|cu|vk)[\w*]+)`", cell));
    names.map(|[name]| Regex::new(&format!("^{}$", name.replace('*', r"\w*"))).unwrap()).collect()
}

#[test]
fn the_manual_has_each_entry_point_that_loads_launches_or_copies() {
    let opencl =
        |name| read_to_string(installed("python", "include/CL").unwrap().join(name)).unwrap();
    let cuda = read_to_string(installed("cuda", "nvidia/cu13/include/cuda.h").unwrap()).unwrap();
    let of_opencl = all(r"\n(cl[A-Z][A-Za-z0-9]+)\(", &(opencl("cl.h") + &opencl("cl_ext.h")));
    let of_cuda = all(r"CUDAAPI\s+(cu[A-Z][A-Za-z0-9]+)", &cuda);
    let vulkan = read_to_string(installed("vulkan", "include/vulkan/vulkan_core.h").unwrap());
    let of_vulkan = all(r"VKAPI_CALL (vk\w+)", &vulkan.unwrap());
    let names = [of_opencl, of_cuda, of_vulkan].concat();
    let names = Vec::from_iter(names.into_iter().map(|[name]| name));
    let matters = Regex::new(
        "^cl(Enqueue|Command[A-Z]|CreateProgram|(Build|Compile|Link)Program|Create(Buffer|Image)|\\w*CommandBuffer)\
         |^cu(\\w*(Load|Launch|Memcpy|Prefetch|Decompress)|Link(Add|Complete)|Graph(Instantiate|Upload|Exec(Update|\\w*Node)|Add\\w*Node))\
         |^vk(Create(Shader(s|Module)|\\w*Pipelines)|Cmd(Dispatch|Draw|TraceRays|Execute|Copy|UpdateBuffer))",
    )
    .unwrap();
    let listed = listed();
    let is_missing =
        |name: &&String| matters.is_match(name) && !listed.iter().any(|one| one.is_match(name));
    assert_eq!(Vec::from_iter(names.iter().filter(is_missing)), [""; 0]);
    let is_stale = |pattern: &&Regex| !names.iter().any(|name| pattern.is_match(name));
    assert_eq!(Vec::from_iter(listed.iter().filter(is_stale).map(Regex::as_str)), [""; 0]);
}
