//! A verified factor reaches the results file even if its stage never does.

use crate::common::system::Signal;
use crate::common::wait_until;
use crate::folder::{Folder, RESULTS, WORK, sealed};

#[test]
fn a_stopped_stages_factor_is_recorded_once_its_line_has_gone() {
    for (ini, signal) in
        [("", Signal::Interrupt), ("", Signal::Kill), ("Checkpoints=0", Signal::Kill)]
    {
        // The factor is in the second class of a stage that takes the CPU minutes.
        let folder = Folder::with(&[(WORK, "Factor=6599953,1,60\n"), ("mfaktc.ini", ini)]);
        let run = folder.start("run");
        run.wait_for("found the factor 39599719");
        let is_saved =
            |path| std::fs::read_to_string(path).is_ok_and(|it| it.contains("\"hits\":[["));
        wait_until("it is saved", || folder.files_ending(".checkpoint").into_iter().any(is_saved));
        run.stop(signal);
        folder.start("run").wait_for("starting M6599953");
        assert!(!folder.has(RESULTS), "the stage's own result is still to come");

        folder.write(WORK, "");
        for _ in 0..2 {
            folder.run("run");
            assert_eq!(folder.summary(), ["6599953 25-26 39599719 partial"], "{ini} {signal:?}");
        }
    }
}

#[test]
fn a_peers_factor_from_outside_its_stage_gets_a_result_of_its_own() {
    let ckp = sealed("M66362159 30 33 4620 0.24: 69 2 6901664537,9157977943 10");
    for arguments in ["run", "mfaktc -d c -tf 66362159 30 33"] {
        let folder = Folder::with(&[(WORK, "Factor=66362159,30,33"), ("M66362159.ckp", &ckp)]);
        folder.run(arguments);
        let expected = ["66362159 33-34 9157977943 partial", "66362159 30-33 6901664537"];
        assert_eq!(folder.summary(), expected);
        assert_eq!(folder.listing(), [RESULTS, WORK]);
    }
}

#[test]
fn a_peers_product_of_factors_is_split_and_only_the_new_one_recorded() {
    let ckp = sealed("M101399 37 38 4620 0.24: 4000 1 164509129207 10");
    let folder = Folder::with(&[(WORK, "Factor=101399,37,38,\"202799\""), ("M101399.ckp", &ckp)]);
    folder.run("run");
    assert_eq!(folder.summary(), ["101399 19-20 811193 partial", "101399 37-38"]);
}
