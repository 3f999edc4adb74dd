//! Work that fails the audit never counts.

use quern::ErrorKind;

use crate::toy::{Conduct, Toy, assert_complete, run};

#[test]
fn a_skipped_tenth_voids_every_provisional_unit() {
    let (ending, progress) = run(&Toy::new(300, |_| Conduct::Skip(10)), &["a"], "");
    let error = ending.unwrap_err();
    assert_eq!(error.kind, ErrorKind::WrongAnswer);
    assert!(error.to_string().contains("the audit saw"), "{error}");
    assert!(progress.done.is_empty());
}

#[test]
fn the_next_variant_does_the_voided_units_again() {
    let toy =
        Toy::new(
            300,
            |moment| {
                if moment.variant == "first" { Conduct::Skip(5) } else { Conduct::Right }
            },
        );
    let outcome = run(&toy, &["a"], "");
    assert_complete(&toy, &outcome);
    assert_eq!(outcome.1.kernels, ["second".to_owned()].into());
}

#[test]
fn a_job_too_small_for_statistics_is_compared_exactly() {
    let (ending, progress) = run(&Toy::new(2, |_| Conduct::Skip(500)), &["a"], "");
    assert!(ending.unwrap_err().to_string().contains("it misses candidate"));
    assert!(progress.done.is_empty());
}

#[test]
fn a_device_with_a_small_share_of_a_job_is_audited_as_strictly() {
    for _ in 0..3 {
        let toy = Toy::new(400, |moment| match moment.device {
            "slow" => {
                std::thread::sleep(std::time::Duration::from_millis(100));
                Conduct::Skip(10)
            }
            _ => moment.right_after(&["slow"]),
        });
        assert_complete(&toy, &run(&toy, &["slow", "fast"], "--set streams=1"));
        assert!(toy.has_had_work("slow"));
    }
}
