//! What one thread computes.

/// Each case leaves its value in one of `%p`, `%h`, `%r` and `%d`, which have 1, 16, 32 and 64 bits.
fn check(cases: &[(&str, u64)]) {
    let body = String::from_iter(cases.iter().enumerate().map(|(at, (code, _))| {
        format!(
            "mov.pred %p, 0; mov.b16 %h, 0; mov.b32 %r, 0; mov.b64 %d, 0;
            {code};
            cvt.u64.u16 %w, %h; or.b64 %d, %d, %w; cvt.u64.u32 %w, %r; or.b64 %d, %d, %w;
            @%p or.b64 %d, %d, 1; st.global.u64 [%out+{}], %d;\n",
            8 * at
        )
    }));
    let items = format!(
        ".global .align 8 .u8 bytes[8] = {{1, 2, 3, 4, 0x85, 0x86}};
        .global .u64 pointer = generic(bytes) + 2;
        .const .u32 table[3] = {{10, 20, 30}};
        .visible .entry k(.param .u64 out) {{
            .reg .pred %p; .reg .b16 %h, %g; .reg .b32 %r, %a, %b; .reg .b64 %d, %w, %out;
            .local .align 8 .b8 own[8]; .shared .align 8 .b8 common[8];
            ld.param.u64 %out, [out]; {body} ret;
        }}"
    );
    let out = super::run(&items, 1, 1, 8 * cases.len());
    let wrong = cases.iter().zip(out.as_chunks().0).filter_map(|((code, expected), &found)| {
        let found = u64::from_le_bytes(found);
        (found != *expected).then(|| format!("{code}: {found:#x}, not {expected:#x}\n"))
    });
    let wrong = String::from_iter(wrong);
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn integers() {
    check(&[
        ("add.u32 %r, 0xffffffff, 2", 1),
        ("sub.s16 %h, 1, 3", 0xfffe),
        ("mul.lo.u32 %r, 0x10001, 0x10001", 0x2_0001),
        ("mul.hi.u32 %r, 0xffffffff, 2", 1),
        ("mul.hi.s32 %r, -1, 2", 0xffff_ffff),
        ("mul.hi.u64 %d, -1, -1", u64::MAX - 1),
        ("mul.wide.u32 %d, 0xffffffff, 2", 0x1_ffff_fffe),
        ("mad.wide.s32 %d, -3, 4, 2", -10i64 as u64),
        ("div.s32 %r, -7, 2", 0xffff_fffd),
        ("div.u32 %r, 0xfffffff9, 2", 0x7fff_fffc),
        ("rem.u64 %d, 0x100000001, 3", 2),
        ("abs.s32 %r, -5", 5),
        ("min.s32 %r, -1, 1", 0xffff_ffff),
        ("min.u32 %r, 0xffffffff, 1", 1),
        ("setp.lt.s32 %p, -1, 1", 1),
        ("setp.lt.u32 %p, 0xffffffff, 1", 0),
        ("setp.hs.u64 %p, 0x100000000, 1", 1),
        ("selp.u32 %r, 4, 5, %p", 5),
        ("@!%p mov.u32 %r, 4; @%p mov.u32 %r, 5", 4),
    ]);
}

#[test]
fn bits() {
    check(&[
        ("shl.b32 %r, 1, 32", 0),
        ("shl.b64 %d, 1, 32", 1 << 32),
        ("shr.s32 %r, 0x80000000, 40", 0xffff_ffff),
        ("shr.u32 %r, 0x80000000, 31", 1),
        ("shf.l.wrap.b32 %r, 0xf0000000, 1, 36", 0x1f),
        ("shf.r.clamp.b32 %r, 7, 9, 36", 9),
        ("popc.b64 %r, 0xf00000001", 5),
        ("clz.b32 %r, 0", 32),
        ("clz.b64 %r, 0x100", 55),
        ("brev.b32 %r, 6", 0x6000_0000),
        ("bfe.u32 %r, 0xabcd, 4, 8", 0xbc),
        ("bfe.s32 %r, 0xabcd, 4, 8", 0xffff_ffbc),
        ("bfi.b32 %r, 0xff5, 0xabcd, 4, 4", 0xab5d),
        ("prmt.b32 %r, 0x83020100, 0x07060504, 0xb371", 0xff83_0701),
        ("not.b16 %h, 1", 0xfffe),
        ("cnot.b32 %r, 0", 1),
        ("mov.b32 %a, 1; mov.b32 %b, 2; mov.b64 %d, {%a, %b}", 0x2_0000_0001),
        ("mov.b64 %w, 0x200000001; mov.b64 {%a, %r}, %w", 2),
    ]);
}

#[test]
fn floats() {
    check(&[
        // 1 + 2^-24 lies halfway between two floats.
        ("add.rn.f32 %r, 0f3f800000, 0f33800000", 0x3f80_0000),
        ("add.rp.f32 %r, 0f3f800000, 0f33800000", 0x3f80_0001),
        ("div.rn.f32 %r, 1.0, 3.0", 0x3eaa_aaab),
        ("div.rz.f32 %r, 1.0, 3.0", 0x3eaa_aaaa),
        // (1 + 2^-23)(1 - 2^-23) - 1 is -2^-46, and 0 if the product is rounded.
        ("fma.rn.f32 %r, 0f3f800001, 0f3f7ffffe, -1.0", 0xa880_0000),
        ("mul.rn.f32 %r, 0f00800000, 0.5", 0x0040_0000),
        ("mul.rn.ftz.f32 %r, 0f00800000, 0.5", 0),
        ("sqrt.rn.f64 %d, 2.0", std::f64::consts::SQRT_2.to_bits()),
        ("min.f32 %r, 0f7fc00000, 2.0", 0x4000_0000),
        ("neg.f64 %d, 1.0", (-1f64).to_bits()),
        ("setp.ne.f32 %p, 0f7fc00000, 1.0", 0),
        ("setp.neu.f32 %p, 0f7fc00000, 1.0", 1),
        ("mov.b16 %g, 0x3e00; add.f16 %h, %g, %g", 0x4200),
    ]);
}

#[test]
fn conversions() {
    check(&[
        ("mov.b32 %a, -2; cvt.s64.s32 %d, %a", -2i64 as u64),
        ("mov.b32 %a, -2; cvt.u64.u32 %d, %a", 0xffff_fffe),
        ("mov.b32 %a, 0x180; cvt.s32.s8 %r, %a", 0xffff_ff80),
        ("mov.b32 %a, 300; cvt.sat.u8.s32 %r, %a", 255),
        ("mov.f32 %a, 2.5; cvt.rni.s32.f32 %r, %a", 2),
        ("mov.f32 %a, -2.5; cvt.rmi.s32.f32 %r, %a", 0xffff_fffd),
        ("mov.f32 %a, -2.5; cvt.rzi.u32.f32 %r, %a", 0),
        ("mov.f32 %a, 0f7f800000; cvt.rzi.s32.f32 %r, %a", 0x7fff_ffff),
        ("mov.f32 %a, 0f7fc00000; cvt.rzi.s32.f32 %r, %a", 0),
        ("mov.b32 %a, 0x1000003; cvt.rn.f32.u32 %r, %a", 0x4b80_0002),
        ("mov.b32 %a, 0x1000003; cvt.rz.f32.u32 %r, %a", 0x4b80_0001),
        ("mov.f32 %a, 65520.0; cvt.rn.f16.f32 %h, %a", 0x7c00),
        ("mov.f32 %a, 65520.0; cvt.rz.f16.f32 %h, %a", 0x7bff),
        ("mov.f32 %a, 1.5; cvt.f64.f32 %d, %a", 1.5f64.to_bits()),
    ]);
}

#[test]
fn memory_and_module_variables() {
    check(&[
        ("ld.global.u64 %d, [bytes]", 0x8685_0403_0201),
        ("ld.global.s8 %r, [bytes+4]", 0xffff_ff85),
        ("ld.global.v2.u16 {%g, %h}, [bytes]", 0x0403),
        ("ld.global.u64 %w, [pointer]; ld.u8 %r, [%w]", 3),
        ("ld.const.u32 %r, [table+8]", 30),
        ("cvta.local.u64 %w, own; st.u32 [%w+4], 7; ld.local.u32 %r, [own+4]", 7),
        ("cvta.shared.u64 %w, common; st.u64 [%w], 8; ld.shared.u64 %d, [common]", 8),
        ("cvta.shared.u64 %w, common; isspacep.shared %p, %w", 1),
        ("cvta.shared.u64 %w, common; isspacep.global %p, %w", 0),
        // These go on from the 8 above.
        ("atom.shared.cas.b32 %r, [common], 9, 1", 8),
        ("atom.shared.cas.b32 %r, [common], 8, -1", 8),
        ("atom.shared.max.s32 %r, [common], 5", 0xffff_ffff),
        ("atom.shared.exch.b32 %r, [common], 0xffffffff", 5),
        ("red.shared.add.u64 [common], 1; ld.shared.u64 %d, [common]", 1 << 32),
    ]);
}
