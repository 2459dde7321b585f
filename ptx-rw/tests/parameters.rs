//! Kernels whose parameters come close to filling the room that PTX has for them.
#![allow(clippy::unwrap_used, reason = "tests")]

mod common;

use std::process::Command;

use bbprof_ptx_rw::{Buffer, Error, Module, Options, instrument};
use common::{assemble, tool};

fn module(version: &str, target: &str, parameters: &str) -> String {
    format!(
        ".version {version}\n.target {target}\n.address_size 64\n\
         .entry small() {{ ret; }}\n.entry full({parameters}) {{ ret; }}\n"
    )
}

fn counted(ptx: &str, buffer: Buffer) -> Result<String, Error> {
    let options = Options { buffer, ..Options::default() };
    Ok(instrument(&Module::parse(ptx.as_bytes())?, &options)?.text)
}

fn ptxas_takes(ptx: &str) -> bool {
    let file = tempfile::Builder::new().suffix(".ptx").tempfile().unwrap();
    std::fs::write(&file, ptx).unwrap();
    let mut ptxas = Command::new(tool("cuda/bin/ptxas"));
    let output = ptxas.args(["-arch=sm_90", "-o", "/dev/null"]).arg(file.path()).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    let is_full = log.contains("too much parameter space") || log.contains("parameter size larger");
    assert!(output.status.success() || is_full, "{log}");
    output.status.success()
}

#[test]
fn a_kernel_is_refused_exactly_where_ptxas_has_no_room() {
    // What follows an array of bytes, and the longest such array that leaves room for a pointer.
    let cases = [
        ("7.0", "sm_70", "", 4344),
        ("8.0", "sm_70", ", .param .u8 b, .param .u32 c", 4339),
        ("8.0", "sm_70", ", .param .align 64 .b8 b[1]", 4288),
        ("8.0", "sm_70", ", .param .align 1 .b64 b, .param .u8 c", 4328),
        ("8.0", "sm_70", ", .param .u64 .ptr .global .align 128 b", 4336),
        ("8.0", "sm_70", ", .param .align 32 .u64 .ptr .align 4 b", 4320),
        ("8.0", "sm_70", ", .param .texref b, .param .surfref c", 4344),
        ("8.1", "sm_60", "", 4344),
        ("8.1", "sm_70", "", 32752),
        ("8.1", "sm_70", ", .param .u16 b[3]", 32746),
    ];
    for (version, target, rest, longest) in cases {
        let parameters = |length| format!(".param .b8 a[{length}]{rest}");
        let fits = module(version, target, &parameters(longest));
        assemble(&counted(&fits, Buffer::Argument).unwrap(), "");

        let full = module(version, target, &parameters(longest + 1));
        let by_hand = format!("{}, .param .u64 counters", parameters(longest + 1));
        assert!(!ptxas_takes(&module(version, target, &by_hand)), "{by_hand}");
        let message = counted(&full, Buffer::Argument).unwrap_err().to_string();
        assert!(message.contains("\"full\"") && message.contains("no room"), "{message}");
        assert_eq!(ptxas_takes(&counted(&full, Buffer::Variable).unwrap()), ptxas_takes(&full));
    }
}

#[test]
fn an_absurd_size_does_not_wrap_around() {
    let ptx = module("8.1", "sm_80", ".param .b64 a[0x2000000000000000], .param .u32 b");
    let refusal = counted(&ptx, Buffer::Argument);
    assert!(matches!(refusal, Err(Error::NoRoomForArgument { limit: 32764, .. })));
}
