//! Build options, and where headers are found.

use super::{Values, kernel};

#[test]
fn quotes_are_read_as_the_driver_reads_them() {
    for values in Values::on_both() {
        values.write("k.cl", kernel("", "out[0] = sizeof(T); out[1] = N; out[2] = sizeof(S);"));
        values.gives(&["k.cl", "-DT=\"double\" -D \"N=3 + 4\"\t-DS='c'"], &[8, 7, 4]);
        if values.is_pocl() {
            values.gives(&["k.cl", "-DT=\"unsigned short\"\n-DN=1\n-DS=n"], &[2, 1, 4]);
        } else {
            values.gives(&["k.cl", r#"-DT=unsigned\ short "-DN=7" -DS="\"a b\"""#], &[2, 7, 4]);
        }
    }
}

#[test]
fn headers_are_searched_for_in_the_drivers_order() {
    let includes = "#include \"quoted.h\"\n#include <angled.h>\n#include \"outer.h\"\n\
                    #include <memory.h>";
    let body = "out[0] = QUOTED; out[1] = ANGLED; out[2] = NESTED; out[3] = FROM_MEMORY;";
    for values in Values::on_both() {
        values.write("k.cl", kernel(includes, body));
        for (folder, value) in [(".", 5), ("first", 6), ("second", 7)] {
            std::fs::create_dir_all(values.path(folder)).unwrap();
            for name in
                ["quoted", "angled", "nested"].iter().filter(|&&n| (n, value) != ("nested", 7))
            {
                let text = format!("#define {} {value}\n", name.to_uppercase());
                values.write(&format!("{folder}/{name}.h"), text);
            }
            values.write(&format!("{folder}/memory.h"), format!("#define FROM_MEMORY {value}\n"));
        }
        values.write("second/outer.h", "#include \"nested.h\"\n");
        let (built, compiled) = if values.is_pocl() {
            ([5, 5, 5, 5], [5, 5, 5, 1])
        } else {
            ([5, 6, 6, 6], [5, 6, 6, 6])
        };
        values.gives(&["k.cl", "-I first -Isecond"], &built);
        values.gives(&["k.cl", "-I first -Isecond", ""], &compiled);

        // A header from memory hides a file in the working directory.
        values.write("k.cl", kernel("#include \"memory.h\"", "out[0] = FROM_MEMORY;"));
        values.gives(&["k.cl", "-I first", ""], &[1]);
    }
}

#[test]
fn pocls_extra_flags_count_as_options() {
    let body = "out[0] = __OPENCL_C_VERSION__;\n#ifdef EXTRA\nout[1] = EXTRA;\n#endif\n";
    for mut values in Values::on_both() {
        values.write("k.cl", kernel("", body));
        let usual = if values.is_pocl() { 300 } else { 120 };
        values.gives(&["k.cl", ""], &[usual, 0]);
        let flags = "-DEXTRA=9 -cl-std=CL1.1 -cl-opt-disable -g";
        values.environment.push(("POCL_EXTRA_BUILD_FLAGS", flags.into()));
        values.gives(&["k.cl", ""], if values.is_pocl() { &[110, 9] } else { &[120, 0] });
        assert_eq!(values.build().0, if values.is_pocl() { "0" } else { "2" });
    }
}

#[test]
fn a_vendors_option_reaches_the_driver_and_is_noted() {
    let mut values = Values::on("pocl");
    let option = "-cl-intel-no-prera-scheduling";
    values.write("k.cl", kernel("", ""));
    values.gives(&["k.cl", &format!("-Werror -g {option}")], &[]);
    let note = format!("clang does not know {option}, so only the driver was given that");
    assert_eq!(values.build().1, [note]);

    values.environment.push(("POCL_DEBUG", "err".into()));
    let done = values.values("bbprof run --", &["k.cl", option]).output().unwrap();
    let told = format!("not yet supported by clang: {option}");
    assert_eq!(String::from_utf8_lossy(&done.stderr).matches(&told).count(), 2);
}

#[test]
fn uneven_groups_are_allowed_where_the_driver_allows_them() {
    for mut values in Values::on_both() {
        values.write("k.cl", kernel("", ""));
        values.environment.push(("GROUP", "48".into()));
        for options in ["", "-cl-std=CL3.0 -cl-uniform-work-group-size"] {
            let printed = values.printed("bbprof run --", &["k.cl", options]);
            assert_eq!(printed, values.printed("", &["k.cl", options]));
            assert_eq!(printed, "error -54\n");
        }
        if !values.is_pocl() {
            values.gives(&["k.cl", "-cl-std=CL3.0"], &[]);
        }
    }
}
