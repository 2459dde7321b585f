//! What the splice makes of each shape of code, and that ptxas takes it.
#![allow(clippy::unwrap_used, reason = "tests")]

mod common;

use bbprof_counters::{Delivery, Placement};
use bbprof_ptx_rw::{Buffer, Module, Options, instrument};
use common::{assemble, kernel, modes, root};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(root("fixtures/ptx").join(name)).unwrap()
}

fn splice(ptx: impl AsRef<[u8]>, options: &Options) -> String {
    instrument(&Module::parse(ptx.as_ref()).unwrap(), options).unwrap().text
}

#[test]
fn each_shape_round_trips_and_assembles_in_every_mode() {
    insta::glob!("../../fixtures/ptx", "*/*.ptx", |path| {
        let original = std::fs::read(path).unwrap();
        assert_eq!(Module::parse(&original).unwrap().to_bytes(), original);
        for options in modes() {
            for buffer in [Buffer::Variable, Buffer::Argument] {
                assemble(&splice(&original, &Options { buffer, ..options.clone() }), "-c");
            }
        }
        insta::assert_snapshot!(splice(&original, &Options::default()));
    });
}

#[test]
fn other_modes() {
    let plain = Options { placement: Placement::EveryBlock, ..Options::default() };
    insta::assert_snapshot!("every_block", splice(fixture("runs/table.ptx"), &plain));
    let warps = Options { warps: true, ..Options::default() };
    insta::assert_snapshot!("warps", splice(fixture("runs/irreducible.ptx"), &warps));
    let argument = Options { buffer: Buffer::Argument, ..Options::default() };
    insta::assert_snapshot!("argument", splice(fixture("runs/indirect.ptx"), &argument));
}

#[test]
fn the_version_rises_only_for_warps_and_only_to_activemask() {
    let versions = modes().map(|options| {
        let text = splice(fixture("runs/old_target.ptx"), &options);
        let version = Module::parse(text.as_bytes()).unwrap().version();
        (version.major, version.minor)
    });
    assert_eq!(versions, [(6, 0), (6, 0), (6, 2)]);
}

#[test]
fn a_register_cap_is_added_or_lowered_but_never_raised() {
    let options = Options { max_registers: [("k".into(), 40)].into(), ..Options::default() };
    let cap = |directives: &str, body: &str| {
        let ptx =
            kernel(body).replace("k()", &format!("k() {directives}")).replace("sm_90", "sm_90a");
        let text = splice(ptx, &options);
        assemble(&text, "");
        text.split(".maxnreg").skip(1).map(|rest| rest.trim()[..2].to_string()).collect::<Vec<_>>()
    };
    assert_eq!(cap("", "ret;"), ["40"]);
    assert_eq!(cap(".maxntid 256 .minnctapersm 2", "ret;"), ["40"]);
    assert_eq!(cap(".maxnreg 64", "ret;"), ["40"]);
    assert_eq!(cap(".maxnreg 32", "ret;"), ["32"]);
    assert_eq!(cap(".maxnreg 64", "setmaxnreg.dec.sync.aligned.u32 24;"), ["64"]);
}

#[test]
fn modules_that_will_be_linked_get_different_variables() {
    let variable = |name: &str| {
        let ptx = kernel("ret;").replace("k()", name);
        match instrument(&Module::parse(ptx.as_bytes()).unwrap(), &Options::default())
            .unwrap()
            .map
            .delivery
        {
            Delivery::Variable { name } => name,
            other => panic!("{other:?}"),
        }
    };
    assert_ne!(variable("a()"), variable("b()"));
}

/// Whether the loop `top: BODY` is counted from its variable, and whether its guard gets 32 bits.
fn shortcuts(start: &str, body: &str) -> (bool, bool) {
    let text = splice(
        kernel(&format!(
            ".reg .pred %p, %q; .reg .b32 %i, %n; mov.u32 %n, %ctaid.x; mov.u32 %i, {start};
             top: setp.eq.u32 %q, %n, %clock; @%q st.global.u32 [0], %i; {body} @%p bra top; out: ret;"
        )),
        &Options::default(),
    );
    (text.contains("%__bb_start"), text.contains("%__bb_n"))
}

#[test]
fn thirty_two_bits_are_used_only_where_they_cannot_wrap() {
    let cases = [
        ("0", "add.s32 %i, %i, 1; setp.lt.s32 %p, %i, %n;", (true, true)),
        ("%n", "add.s32 %i, %i, 4; setp.le.s32 %p, %i, %n;", (true, true)),
        ("%n", "shr.u32 %i, %i, 1; setp.ne.s32 %p, %i, 0;", (false, true)),
        ("%n", "shr.u32 %i, %i, 1; add.s32 %i, %i, %n; setp.ne.s32 %p, %i, 0;", (false, false)),
        ("%n", "@%q bra out; shl.b32 %i, %i, 1; setp.lt.s32 %p, %i, %n;", (false, false)),
        // Exactly 2^32 trips are possible, which only the variable can show.
        ("0", "add.s32 %i, %i, 1; setp.ne.s32 %p, %i, %n;", (true, false)),
        ("%n", "add.s32 %i, %i, 1; setp.lt.s32 %p, %i, %n;", (true, false)),
        ("0", "@%q bra out; add.s32 %i, %i, -1; setp.gt.u32 %p, %i, %n;", (true, false)),
        // With a second exit, these can go round any number of times and still end.
        ("0", "@%q bra out; add.s32 %i, %i, 2; setp.lt.s32 %p, %i, %n;", (false, false)),
        ("0", "@%q bra out; add.s32 %i, %i, 1; setp.le.s32 %p, %i, %n;", (false, false)),
        ("0", "add.s32 %i, %i, 1; setp.lt.s32 %p, %i, %n; or.pred %p, %p, %q;", (false, false)),
        // The bound moves, the step is not taken in each trip, or the name means two things.
        ("0", "add.s32 %i, %i, 1; add.s32 %n, %n, %i; setp.lt.s32 %p, %i, %n;", (false, false)),
        ("0", "add.s32 %i, %i, 1; setp.lt.s32 %p, %i, %clock;", (false, false)),
        ("0", "@%q add.s32 %i, %i, 1; setp.lt.s32 %p, %i, %n;", (false, false)),
        ("0", "@%q bra on; add.s32 %i, %i, 1; on: setp.lt.s32 %p, %i, %n;", (false, false)),
        ("0", "{ .reg .b32 %i; add.s32 %i, %i, 1; setp.lt.s32 %p, %i, %n; }", (false, false)),
    ];
    for (start, body, expected) in cases {
        assert_eq!(shortcuts(start, body), expected, "from {start}: {body}");
    }
}
