//! What threads do together: divergence, calls, exchanges within a warp, barriers and atomics.

const BLOCKS: u32 = 2;
/// Three warps.
const THREADS: u32 = 96;

const FUNCTIONS: &str = "
    .func (.reg .b32 %sum) triangle(.reg .b32 %n) {
        .reg .pred %p; .reg .b32 %less; .local .u32 kept;
        mov.u32 %sum, 0; setp.eq.u32 %p, %n, 0; @%p ret;
        st.local.u32 [kept], %n; sub.u32 %less, %n, 1;
        call (%sum), triangle, (%less);
        ld.local.u32 %less, [kept]; add.u32 %sum, %sum, %less; ret;
    }
    .func (.param .b32 result) doubled(.param .b32 value) {
        .reg .b32 %x; ld.param.b32 %x, [value]; add.u32 %x, %x, %x; st.param.b32 [result], %x; ret;
    }
    .func (.param .b32 result) leaves(.param .b32 value) { exit; }";

/// `code` takes the thread's number in `%t`, its lane in `%l` and whether that is odd in `%odd`. It
/// must leave `expected(thread)` in `%r`. A thread that exits gives 0.
fn check(code: &str, expected: impl Fn(u32) -> u32) {
    let items = format!(
        "{FUNCTIONS}
        .visible .entry k(.param .u64 out) {{
            .reg .pred %p, %odd; .reg .b32 %r, %t, %l, %a, %b; .reg .b64 %at, %w;
            .shared .align 8 .u32 words[{THREADS}];
            mov.u32 %t, %tid.x; mov.u32 %l, %laneid; mov.u32 %r, 0;
            and.b32 %a, %l, 1; setp.eq.u32 %odd, %a, 1;
            mov.u32 %a, %ctaid.x; mad.lo.u32 %a, %a, {THREADS}, %t;
            ld.param.u64 %at, [out]; mad.wide.u32 %at, %a, 4, %at;
            {code};
            st.global.u32 [%at], %r; ret;
        }}"
    );
    let out =
        super::run(&items, BLOCKS as usize, THREADS as usize, 4 * (BLOCKS * THREADS) as usize);
    let found = Vec::from_iter(out.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    assert_eq!(
        found,
        Vec::from_iter((0..BLOCKS * THREADS).map(|at| expected(at % THREADS))),
        "{code}"
    );
}

#[test]
fn lanes_go_their_own_ways() {
    check("again: add.u32 %r, %r, 3; setp.lt.u32 %p, %r, %t; @%p bra again", |t| {
        t.next_multiple_of(3).max(3)
    });
    check(
        "rem.u32 %a, %t, 3; arms: .branchtargets three, one, two; brx.idx %a, arms;
        three: add.u32 %r, %r, 1; two: add.u32 %r, %r, 1; one: add.u32 %r, %r, 1",
        |t| [3, 1, 2][t as usize % 3],
    );
}

#[test]
fn calls_recurse_and_go_through_pointers() {
    check("call (%r), triangle, (%l)", |t| (0..=t % 32).sum());
    check(
        "mov.u64 %w, doubled; @%odd mov.u64 %w, leaves;
        { .param .b32 given; .param .b32 taken; st.param.b32 [given], %t;
        kind: .callprototype (.param .b32 _) _ (.param .b32 _);
        call (taken), %w, (given), kind; ld.param.b32 %r, [taken]; } add.u32 %r, %r, 1",
        |t| if t % 2 == 0 { 2 * t + 1 } else { 0 },
    );
}

#[test]
fn shuffles_keep_to_their_segments() {
    check("shfl.sync.bfly.b32 %r, %t, 5, 31, -1", |t| t ^ 5);
    check("shfl.sync.up.b32 %r, %t, 2, 0, -1", |t| if t % 32 < 2 { t } else { t - 2 });
    // Segments of eight lanes.
    check("shfl.sync.idx.b32 %r, %t, 3, 0x181f, -1", |t| t / 8 * 8 + 3);
    check("shfl.sync.down.b32 %r|%p, %t, 3, 0x181f, -1; @!%p add.u32 %r, %r, 1000", |t| {
        if t % 8 < 5 { t + 3 } else { t + 1000 }
    });
}

#[test]
fn votes_and_reductions_take_their_members() {
    check("vote.sync.ballot.b32 %r, %odd, -1", |_| 0xaaaa_aaaa);
    check("setp.lt.u32 %p, %t, 40; vote.sync.all.pred %p, %p, -1; @%p mov.u32 %r, 1", |t| {
        (t < 32).into()
    });
    check("setp.lt.u32 %p, %t, 40; vote.sync.any.pred %p, %p, -1; @%p mov.u32 %r, 1", |t| {
        (t < 64).into()
    });
    check("shr.u32 %a, %l, 2; match.any.sync.b32 %r, %a, -1", |t| 0xf << (t % 32 / 4 * 4));
    check("@%odd redux.sync.add.u32 %r, %l, 0xaaaaaaaa", |t| t % 2 * 16 * 16);
    check("@%odd exit; vote.sync.ballot.b32 %r, !%odd, -1", |t| (1 - t % 2) * 0x5555_5555);
}

#[test]
fn an_exchange_waits_for_lanes_on_another_path() {
    check(
        "@%odd bra other; shfl.sync.bfly.b32 %r, %t, 1, 31, -1; bra done;
        other: add.u32 %a, %t, 100; shfl.sync.bfly.b32 %r, %a, 1, 31, -1; done: add.u32 %r, %r, 0",
        |t| if t % 2 == 0 { t + 101 } else { t - 1 },
    );
}

#[test]
fn barriers_wait_for_the_warps_that_are_left() {
    let store = "mov.u32 %a, words; mad.lo.u32 %b, %t, 4, %a; st.shared.u32 [%b], %t";
    let load =
        |last| format!("sub.u32 %b, {last}, %t; mad.lo.u32 %b, %b, 4, %a; ld.shared.u32 %r, [%b]");
    check(&format!("{store}; bar.sync 0; {}", load(95)), |t| 95 - t);
    check(&format!("setp.ge.u32 %p, %t, 64; @%p exit; {store}; bar.sync 0; {}", load(63)), |t| {
        63u32.saturating_sub(t)
    });
    // The first warp waits for the last, which does not wait.
    let roles = "setp.ge.u32 %p, %t, 64; @%p bar.arrive 1, 64; setp.ge.u32 %p, %t, 32; @%p exit";
    check(&format!("{store}; {roles}; bar.sync 1, 64; {}", load(95)), |t| {
        if t < 32 { 95 - t } else { 0 }
    });
    check("setp.lt.u32 %p, %t, 41; bar.red.popc.u32 %r, 0, %p", |_| 41);
}

#[test]
fn atomics_lose_nothing_and_locks_are_passed_on() {
    let (zero, read) =
        ("st.shared.v2.u32 [words], {0, 0}; bar.sync 0", "ld.shared.u32 %r, [words]");
    check(&format!("{zero}; red.shared.add.u32 [words], %t; bar.sync 0; {read}"), |_| {
        (0..THREADS).sum()
    });
    let locked = "wait: atom.acquire.cta.shared.cas.b32 %a, [words+4], 0, 1; setp.ne.u32 %p, %a, 0;
        @%p bra wait; ld.shared.u32 %a, [words]; add.u32 %a, %a, 1; st.shared.u32 [words], %a;
        st.release.cta.shared.u32 [words+4], 0";
    let guarded =
        "wait: atom.acquire.cta.shared.cas.b32 %a, [words+4], 0, 1; setp.eq.u32 %p, %a, 0;
        @%p ld.shared.u32 %a, [words]; add.u32 %a, %a, 1; @%p st.shared.u32 [words], %a;
        @%p st.release.cta.shared.u32 [words+4], 0; @!%p bra wait";
    // On a GPU, the lane that has the first lock may wait for the others at the loop's exit.
    for lock in [locked, guarded].into_iter().skip(crate::setting::is_on_gpu().into()) {
        check(&format!("{zero}; {lock}; bar.sync 0; {read}"), |_| THREADS);
    }
}
