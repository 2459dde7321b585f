//! `bbprof report`, `annotate` and `diff`, on profiles of real launches.

use bbprof_tests::tools::{self, repository};

use crate::sandbox::Sandbox;

const SOURCE: &str = "\
kernel void sum(global float *data, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += data[i];
    data[n + get_global_id(0)] = sum;
}
";

/// Compiles `source` as `k.cl`, and profiles 64 work-items of 10 trips into `profile`.
fn launch(sandbox: &Sandbox, source: &str, level: &str, profile: &str) {
    sandbox.write("k.cl", source);
    let flags = [level, "-gline-tables-only"];
    tools::compile(&sandbox.path("k.cl"), &flags, &sandbox.path("m.spv")).unwrap();
    relaunch(sandbox, profile);
}

fn relaunch(sandbox: &Sandbox, profile: &str) {
    sandbox.run(&format!("bbprof launch m.spv --global 64 --arg f32[100] i32:10 -o {profile}"));
}

/// The exit status, standard output and standard error of `line`.
fn outcome(sandbox: &Sandbox, line: &str) -> (i32, String, String) {
    let done = sandbox.command(line).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (done.status.code().unwrap(), text(done.stdout), text(done.stderr))
}

fn row<'a>(text: &'a str, holding: &str) -> Vec<&'a str> {
    let row = text.lines().find(|row| row.contains(holding));
    row.unwrap_or_else(|| panic!("{holding:?} is not in\n{text}")).split_whitespace().collect()
}

#[test]
fn the_report_respects_pipes_width_and_no_color() {
    let sandbox = Sandbox::new();
    launch(&sandbox, SOURCE, "-O2", "bbprof.json");
    let report = |variables: &[(&str, &str)]| {
        let mut command = sandbox.command("bbprof report bbprof.json");
        tools::output(command.env_clear().envs(variables.iter().copied())).unwrap()
    };
    assert!(!report(&[]).contains('\u{1b}'));
    assert!(report(&[("CLICOLOR_FORCE", "1")]).contains('\u{1b}'));
    assert!(!report(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\u{1b}'));
    assert!(report(&[("COLUMNS", "50")]).lines().all(|line| line.chars().count() <= 50));

    sandbox.run("bbprof report -o page.HTML");
    assert!(sandbox.read("page.HTML").starts_with(b"<!doctype html>"));
    assert!(sandbox.run("bbprof report --format trace").contains(r#""name":"sum""#));
    let (status, _, errors) = outcome(&sandbox, "bbprof report --kernel sun");
    assert!(status == 2 && errors.contains("found: sum"), "{errors}");
}

#[test]
fn annotate_shows_the_source_that_ran_and_warns_of_changes() {
    let sandbox = Sandbox::new();
    launch(&sandbox, SOURCE, "-O0", "bbprof.json");
    let (_, first, errors) = outcome(&sandbox, "bbprof annotate bbprof.json --kernel sum");
    assert_eq!((row(&first, "sum += data[i];")[0], errors.as_str()), ("640", ""));
    assert!(first.contains("loop, mean trips 10\n") && !first.contains("changed"), "{first}");

    sandbox.write("k.cl", format!("// edited\n{SOURCE}"));
    let (_, second, errors) = outcome(&sandbox, "bbprof annotate bbprof.json");
    assert!(second == first && errors.contains("k.cl has changed since it was profiled"));
    relaunch(&sandbox, "stale.json");
    let stale = sandbox.run("bbprof annotate stale.json");
    assert!(stale.contains("k.cl has changed since it was compiled"), "{stale}");

    std::fs::remove_file(sandbox.path("k.cl")).unwrap();
    assert_eq!(sandbox.run("bbprof annotate bbprof.json"), first);
    relaunch(&sandbox, "bare.json");
    let (_, ir, errors) = outcome(&sandbox, "bbprof annotate bare.json");
    assert!(ir.contains("OpFAdd") && errors.contains("--source-map"), "{ir}{errors}");
    std::fs::create_dir(sandbox.path("moved")).unwrap();
    sandbox.write("moved/k.cl", SOURCE);
    let map = format!("--source-map {}=moved", sandbox.path("").display());
    let found = sandbox.run(&format!("bbprof annotate bare.json {map}"));
    assert_eq!(row(&found, "sum += data[i];")[0], "640");
}

#[test]
fn the_gate_fails_on_growth_and_on_other_optimisation_levels() {
    let sandbox = Sandbox::new();
    launch(&sandbox, SOURCE, "-O2", "old.json");
    launch(&sandbox, &format!("\n\n{SOURCE}"), "-O2", "moved.json");
    let worse = SOURCE.replace("+= data[i]", "+= data[i] / data[i + 1]");
    launch(&sandbox, &format!("\n\n{worse}"), "-O2", "worse.json");
    launch(&sandbox, SOURCE, "-O0", "debug.json");
    let diff = |arguments: &str| outcome(&sandbox, &format!("bbprof diff {arguments}"));

    assert_eq!(diff("old.json moved.json --fail-above 0%").0, 0);
    assert_eq!(diff("old.json worse.json").0, 0);
    assert_eq!(diff("old.json worse.json --fail-above 2%").0, 1);
    assert_eq!(diff("old.json worse.json --fail-above -2%").0, 2);
    let (status, text, _) = diff("old.json worse.json --fail-above 2% --metric flops");
    assert_eq!((status, &row(&text, "k.cl:6 (was 4)")[3..5]), (1, &["640", "1,280"][..]));
    let (status, text, _) = diff("debug.json old.json --fail-above 2%");
    assert!(status == 1 && text.contains("different optimisation levels"), "{text}");
}

#[test]
fn a_triton_cubin_gets_its_lines_from_the_cache() {
    let sandbox = Sandbox::new();
    let script = repository("fixtures/bench/triton_kernels.py");
    let mut compile = sandbox.command("python3");
    compile.env("PYTHONPATH", tools::installed("triton", "").unwrap());
    tools::output(compile.env("TRITON_CACHE_DIR", sandbox.path("cache")).arg(&script).arg("."))
        .unwrap();
    let extracted = |cache: &str, folder: &str| {
        let mut extract = sandbox.command(&format!("bbprof extract masked_add.cubin -o {folder}"));
        extract.env("TRITON_HOME", sandbox.path("")).env("TRITON_CACHE_DIR", sandbox.path(cache));
        tools::output(&mut extract).unwrap();
        let file = std::fs::read_dir(sandbox.path(folder)).unwrap().next().unwrap().unwrap();
        let module = bbprof_ptx_rw::Module::parse(&std::fs::read(file.path()).unwrap()).unwrap();
        bbprof_ptx_rw::describe(&module).unwrap()
    };
    assert!(extracted("absent", "bare").locations.is_empty());

    let listing = extracted("cache", "lined");
    let mut instructions =
        listing.functions.iter().flat_map(|f| f.blocks.iter()).flat_map(|b| &b.instructions);
    let store = instructions.find(|one| one.text.contains("st.global")).unwrap();
    let at = &listing.locations[store.location.unwrap()];
    let source = std::fs::read_to_string(&listing.files[at.file]).unwrap();
    assert!(source.lines().nth(at.line as usize - 1).unwrap().contains("tl.store(out + at"));
}
