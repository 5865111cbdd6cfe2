use crate::{row, success, undaunted};

#[test]
fn the_demo_recovers_a_call_and_finishes_every_run_with_one_charge_each() {
    let folder = tempfile::tempdir().unwrap();
    // A proxy that the user has set must not get between the demo and its own servers.
    let text = success(undaunted(folder.path()).arg("demo").env("ALL_PROXY", "socks5://127.0.0.1").output().unwrap());

    assert_eq!(row(&text, "attempt 5"), ["fallback", "200", "ok"], "{text}");
    let finished = row(&text, "Runs finished");
    assert!(finished[0].parse::<u32>().unwrap() < 60, "{text}");
    assert_eq!(finished[3..], ["60", "of", "60"], "{text}");
    let charged_twice = row(&text, "Customers charged more than once");
    assert!(charged_twice[0] != "0" && charged_twice[1] == "0", "{text}");
    assert!(!text.contains('\x1b'), "colour codes went into a pipe");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "the demo left files behind");
}
