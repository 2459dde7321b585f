//! bbprof's cache, and the application's own.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use bbprof_tests::tools;

use super::{Desk, LAUNCHES};

const PLAIN: &str = "bbprof run -- ./app plain walk.cl";

#[test]
fn an_entry_is_shared_reused_and_rebuilt_when_damaged() {
    let desk = Desk::new();
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| desk.run(PLAIN)))));
    desk.walked(LAUNCHES);
    let [entry] = &desk.cache_entries()[..] else { panic!("{:?}", desk.cache_entries()) };
    let (whole, file) = (fs::read(entry).unwrap(), entry.metadata().unwrap().ino());
    desk.run(PLAIN);
    desk.walked(LAUNCHES);
    assert_eq!(entry.metadata().unwrap().ino(), file);

    fs::write(entry, &whole[..whole.len() / 2]).unwrap();
    desk.run(PLAIN);
    desk.walked(LAUNCHES);
    assert!(fs::read(entry).unwrap() == whole);
}

#[test]
fn a_changed_header_is_a_new_entry() {
    let desk = Desk::new();
    desk.write("outer.cl", "#include \"walk.cl\"\n");
    let walk = String::from_utf8(desk.read("walk.cl")).unwrap();
    desk.write("walk.cl", walk.replace("atomic_inc(out + i)", "atomic_sub(out + i, -1)"));
    desk.run("bbprof run -- ./app plain outer.cl -I.");
    desk.write("walk.cl", walk);
    for _ in 0..2 {
        desk.run("bbprof run -- ./app plain outer.cl -I.");
        desk.walked(LAUNCHES);
        assert_eq!(desk.cache_entries().len(), 2);
    }
}

#[test]
fn a_cache_that_others_can_write_to_is_left_alone() {
    let desk = Desk::new();
    fs::create_dir(desk.path("caches/bbprof")).unwrap();
    fs::set_permissions(desk.path("caches/bbprof"), Permissions::from_mode(0o777)).unwrap();
    desk.run(PLAIN);
    desk.walked(LAUNCHES);
    assert!(desk.cache_entries().is_empty());
    assert!(desk.profile().notes[0].contains("other users can write"));
}

#[test]
fn temporary_files_are_private_and_removed() {
    let desk = Desk::new();
    desk.write("look.sh", "folder=$(dirname $BBPROF_SOCKET); stat -c %a $folder; echo $folder");
    let seen = desk.run("bbprof run -- sh look.sh");
    let (mode, folder) = seen.trim().split_once('\n').unwrap();
    assert!(mode == "700" && !fs::exists(folder).unwrap());

    fs::create_dir(desk.path("a b:c")).unwrap();
    tools::output(desk.command(PLAIN).env("TMPDIR", desk.path("a b:c"))).unwrap();
    desk.walked(LAUNCHES);
}

#[test]
fn the_applications_binaries_stay_its_own_and_are_recognised() {
    let desk = Desk::new();
    for _ in 0..2 {
        desk.run("bbprof run -- ./app cached walk.cl");
        desk.walked(LAUNCHES);
    }
    // A binary with counters would want another argument.
    assert_eq!(desk.run("./app cached walk.cl"), "done\n");

    fs::remove_dir_all(desk.path("caches/bbprof")).unwrap();
    desk.run("bbprof run -- ./app cached walk.cl");
    assert!(desk.skipped(LAUNCHES).contains("empty the application's kernel cache"));
}
