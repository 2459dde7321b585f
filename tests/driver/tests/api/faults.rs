//! Wrong code fails, and code that the driver does not know ends the process.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::cuda::*;

const INVALID_HANDLE: Status = 400;
const INVALID_PTX: Status = 218;
const ILLEGAL_ADDRESS: Status = 700;
const TIMEOUT: Status = 702;
const STACK_ERROR: Status = 714;
const ILLEGAL_INSTRUCTION: Status = 715;
const MISALIGNED: Status = 716;
const INVALID_PC: Status = 718;
const LAUNCH_FAILED: Status = 719;

/// Runs `code` in a new context, and returns what it left in a new word.
fn run(code: &str) -> Result<u32, Status> {
    enter(0);
    let out = word();
    assert_eq!(launch(kernel(code), LEGACY_STREAM, out), 0);
    made(|()| cuCtxSynchronize()).map(|()| read(out, LEGACY_STREAM))
}

#[test]
fn a_fault_fails_its_context_for_good() {
    for (code, status) in [
        ("st.global.u32 [%at+4], 1", ILLEGAL_ADDRESS),
        ("st.shared.u32 [word+4], 1", ILLEGAL_ADDRESS),
        ("st.shared.u32 [%at], 1", ILLEGAL_ADDRESS),
        ("st.global.u16 [%at+1], 1", MISALIGNED),
        ("trap", LAUNCH_FAILED),
        ("call endless", STACK_ERROR),
        ("all: .branchtargets one; brx.idx %t, all; one: ret", INVALID_PC),
        ("bar.warp.sync 1", ILLEGAL_INSTRUCTION),
        ("shr.u32 %r, %t, 5; bar.sync %r", TIMEOUT),
        ("and.b32 %r, %t, 1; setp.eq.u32 %p, %r, 0; @%p bar.warp.sync -1; bar.sync 0", TIMEOUT),
    ] {
        assert_eq!(run(code), Err(status), "{code}");
        assert_eq!(kernel_for(80, "ret"), Err(status), "{code}");
    }
}

#[test]
fn what_was_not_written_is_not_zero() {
    for code in [
        "ret",
        "st.global.u32 [%at], %r",
        "ld.shared.u32 %r, [word]; st.global.u32 [%at], %r",
        "setp.ne.u32 %p, %t, 0; @%p exit; shfl.sync.idx.b32 %r, 0, 1, 31, -1; st.global.u32 [%at], %r",
    ] {
        assert_eq!(run(code), Ok(0xcdcd_cdcd), "{code}");
    }
}

#[test]
fn lanes_part_at_a_branch_and_meet_after_it() {
    let parted = "setp.lt.u32 %p, %t, 8; @!%p bra join; activemask.b32 %r; join:";
    let first = "setp.eq.u32 %p, %t, 0; @%p st.global.u32 [%at], %r";
    assert_eq!(run(&format!("{parted} {first}")), Ok(0xff));
    assert_eq!(run(&format!("{parted} activemask.b32 %r; {first}")), Ok(u32::MAX));
}

#[test]
fn a_module_that_a_gpu_would_refuse_is_refused() {
    enter(1);
    for code in ["mov.u32 %nowhere, 1", "bra nowhere", "twice: twice: ret", "mov.u32 %r 1"] {
        assert_eq!(kernel_for(80, code), Err(INVALID_PTX), "{code}");
    }
    assert_eq!(kernel_for(90, "ret"), Err(INVALID_PTX));
    enter(0);
    assert!(kernel_for(90, "ret").is_ok());
}

#[test]
fn contexts_share_neither_kernels_nor_memory() {
    enter(0);
    let (other_kernel, other_word) = (kernel("ret"), word());
    enter(0);
    assert_eq!(launch(other_kernel, LEGACY_STREAM, word()), INVALID_HANDLE);
    launch(kernel("st.global.u32 [%at], 1"), LEGACY_STREAM, other_word);
    assert_eq!(cuCtxSynchronize(), ILLEGAL_ADDRESS);
}

/// Runs the current test again in a process that calls `act`, which must abort and say `message`.
fn aborts(message: &str, act: impl FnOnce()) {
    const CHOSEN: &str = "BBPROF_TEST_ABORT";
    if let Ok(chosen) = std::env::var(CHOSEN) {
        (chosen == message).then(act);
        return;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--nocapture", "--exact", std::thread::current().name().unwrap()]);
    let done =
        again.env(CHOSEN, message).current_dir(env!("CARGO_TARGET_TMPDIR")).output().unwrap();
    assert_eq!(done.status.signal(), Some(libc::SIGABRT), "{done:?}");
    assert!(String::from_utf8_lossy(&done.stderr).contains(message), "{done:?}");
}

#[test]
fn what_is_not_implemented_ends_the_process() {
    for code in ["lop3.b32 %r, %t, %t, %t, 1", "add.sat.s32 %r, %t, %t", "add.u32 %r, %t, %t, %t"] {
        let opcode = code.split(' ').next().unwrap();
        aborts(&format!("`{opcode}` is not known in this form (`k`, line 5"), || _ = run(code));
        assert_eq!(run(&format!("st.global.u32 [%at], 1; ret; {code}")), Ok(1));
    }
    aborts("cuGetExportTable is not implemented", || _ = cuGetExportTable());
}
