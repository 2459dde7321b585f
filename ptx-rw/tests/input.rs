//! Files as users have them, and files that are wrong.
#![allow(clippy::unwrap_used, reason = "tests")]

mod common;

use bbprof_counters::{Target, limits};
use bbprof_ptx_rw::{Buffer, Error, Module, Options, instrument};
use common::{assemble, kernel, root};

fn message(ptx: impl AsRef<[u8]>) -> String {
    let module = Module::parse(ptx.as_ref());
    module.and_then(|module| instrument(&module, &Options::default())).unwrap_err().to_string()
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let clean = std::fs::read_to_string(root("fixtures/ptx/shapes/wild.ptx")).unwrap();
    let expected =
        instrument(&Module::parse(clean.as_bytes()).unwrap(), &Options::default()).unwrap();
    let variants = [
        clean.replace('\n', "\r\n").into_bytes(),
        [b"\xef\xbb\xbf", clean.as_bytes()].concat(),
        [clean.as_bytes(), b"\0\0\0\n\0"].concat(),
        [b"// Latin-1: \xe9\xff\n", clean.replace("not;", "n\u{f6}t;").as_bytes()].concat(),
        clean.replace("\\303\\251", "\u{e9}").into_bytes(),
    ];
    for bytes in variants {
        let module = Module::parse(&bytes).unwrap();
        assert_eq!(module.to_bytes(), bytes);
        let found = instrument(&module, &Options::default()).unwrap();
        assert_eq!(found.map, expected.map);
        assemble(&found.text, "-c");
    }
}

#[test]
fn what_ptxas_takes_between_statements_changes_no_count() {
    const BODY: &str = ".reg .b32 a; HERE\nmov.u32 a, 1;\nadd.u32 a, a, 1; ret;";
    let listing = |ptx: &str| {
        assemble(ptx, "-c");
        let module = Module::parse(ptx.as_bytes()).unwrap();
        assert_eq!(module.to_bytes(), ptx.as_bytes());
        let counted = instrument(&module, &Options::default()).unwrap();
        assemble(&counted.text, "-c");
        counted.map.listing
    };
    let opcodes = |ptx: &str| Vec::from_iter(listing(ptx).operations.into_iter().map(|o| o.opcode));
    for between in
        [".target sm_90", "\n#line 3 \"a.ptx\"", "\n# 4 \"a;b\" 2", "\x0c\x1a", ".pragma \"a<b\";"]
    {
        let ptx = format!("# 1 \"k.ptx\"\n{}\x1a", kernel(&BODY.replace("HERE", between)));
        assert_eq!(opcodes(&ptx), ["mov.u32", "add.u32", "ret"], "{between:?}");
    }
    let located = listing(&(kernel(".loc 0x1 010 3\nret;") + ".file 1 \"C:\\src\\\""));
    assert_eq!(*located.files, ["C:\\src\\"]);
    assert_eq!(located.locations.first().unwrap().line, 8);

    // The linker may supply a function that ends the thread.
    let importing = listing(&kernel(".extern .func f(); call f; ret;"));
    assert!(importing.functions.first().unwrap().edges.iter().any(|e| e.to == Target::Escape));
}

#[test]
fn opencls_metadata_is_kept_unless_an_argument_is_added() {
    let metadata = ".metadata_section {\n.metadata 0 { \"cl_kernel_arg_info\", \"k\", \"}\" }\n}";
    let ptx = format!("{}{metadata} // end\n.entry later() {{ ret; }}\n", kernel("ret;"));
    let module = Module::parse(ptx.as_bytes()).unwrap();
    assert_eq!(module.to_bytes(), ptx.as_bytes());
    assert!(module.kernels().eq(["k", "later"]));
    assert!(instrument(&module, &Options::default()).unwrap().text.contains(metadata));
    let argument = Options { buffer: Buffer::Argument, ..Options::default() };
    let text = instrument(&module, &argument).unwrap().text;
    assert!(!text.contains("metadata"));
    assemble(&text, "-c");
    assert!(message(kernel("ret;") + ".metadata_section { {}").contains("expected `}`"));
}

#[test]
fn a_syntax_error_shows_its_place() {
    assert_eq!(
        message(kernel("\tadd.u32 a, b, c;\n\tld.global.u32 a, [b;")),
        "syntax error at line 7, column 21: expected a closing bracket\n\
         found: ld.global.u32 a, [b;\n                          ^"
    );
    let long = kernel(&format!("{}mov.u32 a, b ret;", "ret; ".repeat(100_000)));
    let cases = [
        (long, "line 6, column 500014: expected `,` or `;` before this"),
        (kernel("ret"), "line 7, column 1: expected `;`"),
        (kernel("{ ret;"), "line 7, column 2: expected `}` before the end of the file"),
        (kernel("/* ret;"), "line 6, column 1: expected an instruction"),
        (kernel("mov.u32 \u{e9}, 1;"), "line 6, column 9: expected ASCII"),
        (format!("\u{a0}{}", kernel("ret;")), "line 1, column 1: expected ASCII"),
        (format!("Fatbin ptx code:\n{}", kernel("ret;")), "line 1, column 1: expected `.version`"),
        (kernel("ret;").repeat(2), "line 8, column 1: expected one module"),
        (".version 8.0\n.entry k() {}".into(), "line 2, column 1: expected `.target`"),
    ];
    for (ptx, expected) in cases {
        let found = message(ptx);
        assert!(found.contains(expected) && found.len() < 300, "{found}");
    }
}

#[test]
fn each_refusal_names_its_cause() {
    assert!(message("__global__ void k() {}").contains("nvcc -ptx"));
    assert!(message(kernel("ret; // a").replace('\n', "\r")).contains("CR alone"));
    assert!(message("").contains("not PTX"));
    assert!(message(b"\xff\xfe.\0v\0").contains("UTF-16"));
    assert!(message(kernel("ret;").replace("size 64", "size 32")).contains("32-bit"));
    let once = instrument(&Module::parse(kernel("ret;").as_bytes()).unwrap(), &Options::default());
    assert!(message(once.unwrap().text).contains("already instrumented"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let table =
        format!("t: .branchtargets {}a; a: {}", "a, ".repeat(1 << 16), "brx.idx i, t;".repeat(257));
    let cases = [
        (".reg .b32 %r<2000000000>;".to_string(), limits::PTX_RANGE),
        ("{".repeat(100_000), limits::PTX_NESTING),
        (table, limits::PTX_BRANCH_TARGETS),
    ];
    for (body, expected) in cases {
        let ptx = kernel(&body);
        let error =
            Module::parse(ptx.as_bytes()).and_then(|module| bbprof_ptx_rw::describe(&module));
        assert!(matches!(error, Err(Error::Limit { limit, .. }) if limit == expected));
    }
}
