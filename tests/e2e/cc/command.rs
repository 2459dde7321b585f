//! It stands in for `cc`.

use super::{DOUBLED, DOUBLING};
use crate::sandbox::Sandbox;

#[test]
fn make_builds_with_it_through_objects_archives_and_libraries() {
    let sandbox = Sandbox::new();
    sandbox.write("twice.h", "#pragma acc routine seq\nint twice(int);\nint total(int);\n");
    sandbox.write("twice.c", "#include <twice.h>\nint twice(int x) { return FACTOR * x; }\n");
    sandbox.write(
        "total.c",
        "#include <twice.h>\nint total(int n) {\nint sum = 0;\n#pragma acc parallel loop reduction(+: sum)\n\
         for (int i = 0; i < n; i++) sum += twice(i);\nreturn sum;\n}\n",
    );
    sandbox.write(
        "main.c",
        "#include <stdio.h>\nint total(int);\nint main() { printf(\"%d\\n\", total(10)); }\n",
    );
    sandbox.write(
        "Makefile",
        "CFLAGS = -O2 -g -Wall -fPIC -MMD -I. -DFACTOR=2\nall: whole dynamic\n\
         libparts.a: twice.o total.o\n\tar rcs $@ $^\nwhole: main.o libparts.a\n\t$(CC) main.o -L. -lparts -o $@\n\
         libboth.so: twice.o total.o\n\t$(CC) -shared $^ -o $@\n\
         dynamic: libboth.so\n\tcc main.c ./libboth.so -o $@\n",
    );
    assert_eq!(
        sandbox.script("make -s CC='bbprof cc' 2>&1; ./whole 2>&1; ./dynamic 2>&1"),
        "90\n90\n"
    );
    assert_eq!(sandbox.read("total.d"), b"total.o: total.c twice.h\n");
}

#[test]
fn a_library_shares_the_threads_and_the_present_data_of_its_program() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "parts.c",
        "#include <openacc.h>\nvoid send(int *a) { acc_copyin(a, 4 * sizeof *a); }\n\
         void twice(int *a) {\n#pragma acc parallel loop present(a[:4])\nfor (int i = 0; i < 4; i++) a[i] *= 2;\n}\n\
         void add(int *a) {\n#pragma omp for\nfor (int i = 0; i < 4; i++) __atomic_add_fetch(a + i, 1, 0);\n}\n",
    );
    sandbox.write(
        "main.c",
        "#include <stdio.h>\nvoid send(int *), twice(int *), add(int *);\nint main() {\nint a[4] = {1, 2, 3, 4};\n\
         send(a);\n#pragma acc parallel loop present(a)\nfor (int i = 0; i < 4; i++) a[i] += 10;\n\
         twice(a);\n#pragma acc exit data copyout(a)\n#pragma omp parallel num_threads(3)\nadd(a);\n\
         printf(\"%d\\n\", a[3]);\n}\n",
    );
    let script =
        "bbprof cc -fPIC -shared parts.c -o libparts.so; bbprof cc main.c ./libparts.so --run 2>&1";
    assert_eq!(sandbox.script(script), format!("{}\n", (4 + 10) * 2 + 1));
}

#[test]
fn its_runtime_and_that_of_gcc_stay_apart() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "add.c",
        "void add(int *a) {\n#pragma omp parallel for num_threads(4)\n\
         for (int i = 0; i < 4; i++) __atomic_add_fetch(a + i, 1, 0);\n}\n",
    );
    sandbox.write(
        "main.c",
        "#include <openacc.h>\n#include <stdio.h>\nvoid add(int *);\nint main() {\nint a[4];\n\
         #pragma omp parallel for\nfor (int i = 0; i < 4; i++) a[i] = i;\nadd(a);\nacc_copyin(a, sizeof a);\n\
         #pragma acc parallel loop present(a)\nfor (int i = 0; i < 4; i++) a[i] *= 2;\n\
         acc_copyout(a, sizeof a);\nprintf(\"%d\\n\", a[3]);\n}\n",
    );
    sandbox.script("cc -fopenmp -fPIC -c add.c; cc -fopenmp -shared add.o -o libadd.so; bbprof cc -fPIC -c main.c");
    for options in ["-rdynamic", "-lgomp -l omp", "$(cc -print-file-name=libgomp.so)"] {
        let script = format!(
            "bbprof cc main.o ./libadd.so -Wl,--allow-shlib-undefined {options} --run 2>&1"
        );
        assert_eq!(sandbox.script(&script), format!("{}\n", (3 + 1) * 2), "{options}");
    }
    for options in ["", "-shared -s"] {
        let said = sandbox.script(&format!("! bbprof cc main.o add.o -lgomp {options} 2>&1"));
        assert!(said.contains("GOMP_parallel, so GCC compiled its directives"), "{said}");
    }
}

#[test]
fn a_link_names_the_users_file_and_no_archive_that_is_gone() {
    let sandbox = Sandbox::new();
    sandbox
        .write("p.c", format!("{DOUBLING}void absent(void);\nvoid call(void) {{ absent(); }}\n"));
    let said = sandbox.script("! bbprof cc -v p.c 2>&1");
    assert!(said.contains(" p.c:(.text") && said.contains("absent"), "{said}");
    // CMake takes these for the libraries of OpenMP.
    let mut archives = said.split_whitespace().filter(|word| word.ends_with(".a"));
    assert!(archives.all(|word| std::path::Path::new(word).exists()), "{said}");
}

#[test]
fn two_builds_give_the_same_program() {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", DOUBLING);
    sandbox.script("for name in one two; do bbprof cc -O2 -g p.c -o $name; done");
    assert!(sandbox.read("one") == sandbox.read("two"));
}

#[test]
fn rules_for_make_name_only_files_that_last() {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", format!("#include <omp.h>\n#include <openacc.h>\n{DOUBLING}"));
    for options in ["-c -MD", "-c -MD -MP -MFp.d", "-M >p.d", "-M -MP -MF p.d"] {
        let rule = sandbox.script(&format!("rm -f p.d; bbprof cc p.c {options}; cat p.d"));
        assert!(rule.contains("stdio.h") && !rule.contains("omp.h"), "{options}: {rule}");
        assert_eq!(sandbox.script("touch p.o; make -qf p.d p.o; echo $?"), "0\n", "{options}");
    }
}

#[test]
fn it_warns_where_a_program_may_count_on_more_than_it_gets() {
    let sandbox = Sandbox::new();
    let program = "#include <omp.h>\nint main(void) { int k, a[4];\n#pragma omp target teams num_teams(4)\n\
        a[omp_get_team_num()] = 1;\n#pragma acc serial loop seq\nfor (k = 0; k < 4; k++) a[k]++;\nreturn k; }";
    sandbox.write("p.c", program);
    let warnings = sandbox.script("bbprof cc -c p.c 2>&1");
    for words in ["p.c:3: warning: `omp_get_team_num` is 0", "p.c:5: warning: `k` is private"] {
        assert!(warnings.contains(words), "{warnings}");
    }
    sandbox.write("p.c", program.replace("= 1", "= omp_get_num_teams()").replace("return k;", ""));
    assert_eq!(sandbox.script("bbprof cc -c p.c 2>&1"), "");
}

#[test]
fn a_file_as_users_save_it_runs_at_once_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let continued = DOUBLING.replace("loop reduction", "loop \\\n reduction");
    sandbox.write("a b\"é.C", format!("\u{feff}{}", continued.replace('\n', "\r\n")));
    let before = sandbox.files();
    assert_eq!(sandbox.script("bbprof cc a*.C --run 2>&1"), DOUBLED);
    assert!(sandbox.files() == before);
    sandbox.write("s.c", "int main(int count, char **words) { return count + *words[2]; }");
    assert_eq!(sandbox.script("bbprof cc --run s.c -- -o A || echo $?"), "68\n");
}

#[test]
fn it_shows_its_pieces_and_its_mapping() {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", DOUBLING);
    assert!(
        sandbox
            .script("bbprof cc p.c --emit spirv -o m.spv; bbprof inspect m.spv")
            .contains("main_5")
    );
    assert!(sandbox.script("bbprof cc p.c --emit llvm").contains("spir_kernel void @main_5("));
    assert!(sandbox.script("bbprof cc p.c --emit c").contains("__bbprof_launch("));
    let notes = sandbox.script("bbprof cc -c p.c --explain 2>&1");
    for words in
        ["p.c:5: note: `parallel loop` copies in and out a (implicit)", "`sum` is reduced by +"]
    {
        assert!(notes.contains(words), "{notes}");
    }
    let dependent = DOUBLING
        .replace("parallel loop reduction(+: sum)", "kernels")
        .replace("*= 2", "= a[i / 2]");
    sandbox.write("p.c", dependent);
    let warning = sandbox.script("bbprof cc -c p.c 2>&1");
    assert!(
        warning.contains("p.c:6: warning: this loop runs in order, since `a[i]` of one"),
        "{warning}"
    );
}

#[test]
fn without_a_device_it_runs_on_the_host_and_says_so_once() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.c",
        DOUBLING.replace("#pragma", "for (int twice = 0; twice < 2; twice++)\n#pragma"),
    );
    let printed = sandbox.script("bbprof cc p.c; mkdir none; OCL_ICD_VENDORS=none ./a.out 2>&1");
    assert_eq!(printed, "bbprof: running on the host, since OpenCL has no device here\n7200\n");
    let printed = sandbox
        .script("OMP_TARGET_OFFLOAD=mandatory OPENCL_DYLIB_PATH=none.so ./a.out 2>&1 || echo $?");
    assert!(
        printed.contains("is mandatory, and there is no OpenCL") && printed.ends_with("\n1\n"),
        "{printed}"
    );
}
