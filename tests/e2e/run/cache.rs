//! bbprof's cache, and the application's own.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use bbprof_tests::tools;

use super::{Apps, LAUNCHES};

const PLAIN: &str = "bbprof run -- ./app plain walk.cl";

#[test]
fn an_entry_is_shared_reused_and_rebuilt_when_damaged() {
    let apps = Apps::new();
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| apps.run(PLAIN)))));
    apps.walked(LAUNCHES);
    let [entry] = &apps.cache_entries()[..] else { panic!("{:?}", apps.cache_entries()) };
    let (whole, file) = (fs::read(entry).unwrap(), entry.metadata().unwrap().ino());
    apps.run(PLAIN);
    apps.walked(LAUNCHES);
    assert_eq!(entry.metadata().unwrap().ino(), file);

    fs::write(entry, &whole[..whole.len() / 2]).unwrap();
    apps.run(PLAIN);
    apps.walked(LAUNCHES);
    assert!(fs::read(entry).unwrap() == whole);
}

#[test]
fn a_changed_header_is_a_new_entry() {
    let apps = Apps::new();
    apps.write("outer.cl", "#include \"walk.cl\"\n");
    let walk = String::from_utf8(apps.read("walk.cl")).unwrap();
    apps.write("walk.cl", walk.replace("atomic_inc(out + i)", "atomic_sub(out + i, -1)"));
    apps.run("bbprof run -- ./app plain outer.cl -I.");
    apps.write("walk.cl", walk);
    for _ in 0..2 {
        apps.run("bbprof run -- ./app plain outer.cl -I.");
        apps.walked(LAUNCHES);
        assert_eq!(apps.cache_entries().len(), 2);
    }
}

#[test]
fn a_cache_that_others_can_write_to_is_left_alone() {
    let apps = Apps::new();
    fs::create_dir(apps.path("caches/bbprof")).unwrap();
    fs::set_permissions(apps.path("caches/bbprof"), Permissions::from_mode(0o777)).unwrap();
    apps.run(PLAIN);
    apps.walked(LAUNCHES);
    assert!(apps.cache_entries().is_empty());
    assert!(apps.profile().notes[0].contains("other users can write"));
}

#[test]
fn temporary_files_are_private_and_removed() {
    let apps = Apps::new();
    apps.write("look.sh", "folder=$(dirname $BBPROF_SOCKET); stat -c %a $folder; echo $folder");
    let seen = apps.run("bbprof run -- sh look.sh");
    let (mode, folder) = seen.trim().split_once('\n').unwrap();
    assert!(mode == "700" && !fs::exists(folder).unwrap());

    fs::create_dir(apps.path("a b:c")).unwrap();
    tools::output(apps.command(PLAIN).env("TMPDIR", apps.path("a b:c"))).unwrap();
    apps.walked(LAUNCHES);
}

#[test]
fn the_applications_binaries_stay_its_own_and_are_recognised() {
    let apps = Apps::new();
    for _ in 0..2 {
        apps.run("bbprof run -- ./app cached walk.cl");
        apps.walked(LAUNCHES);
    }
    // A binary with counters would want another argument.
    assert_eq!(apps.run("./app cached walk.cl"), "done\n");

    fs::remove_dir_all(apps.path("caches/bbprof")).unwrap();
    apps.run("bbprof run -- ./app cached walk.cl");
    assert!(apps.skipped(LAUNCHES).contains("empty its kernel cache"));
}
