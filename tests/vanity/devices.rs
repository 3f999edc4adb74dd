//! Every variant against the known answers, and kernels that are wrong on purpose.

use crate::common::{Folder, Ran, device_kinds, has_opencl};
use crate::{RESULTS, VECTORS, addresses, create2, rows, seed, text};

fn sweeps() -> [(String, &'static [serde_json::Value]); 2] {
    let (account, salts) = (&VECTORS["sweeps"]["account"], &VECTORS["sweeps"]["create2"]);
    [
        (format!("vanity account --json --public-key {} --start 1", seed("public")), account),
        (format!("{} --start 0x{}", create2(), text(&salts["first_salt"])), salts),
    ]
    .map(|(search, sweep)| {
        (format!("{search} --span {} --prefix dead --all", sweep["count"]), rows(&sweep["hits"]))
    })
}

#[test]
fn the_sweeps_give_exactly_their_hits_with_every_variant() {
    let variants = [
        "cpu --kernel keccak-simd",
        "opencl --kernel keccak-plain",
        "opencl --kernel keccak-sliced",
    ];
    for variant in variants.into_iter().filter(|it| it.starts_with("cpu") || has_opencl()) {
        for (search, hits) in sweeps() {
            let mut found =
                Folder::new().run(&format!("{search} --device {variant}")).exits(0).objects();
            assert_eq!(addresses(&found), addresses(hits), "{variant}");
            found.sort_by_key(|result| format!("{}{}", result["offset"], result["salt"]));
            for (result, hit) in found.iter().zip(hits) {
                let number = hit["offset"]
                    .as_u64()
                    .map_or_else(|| text(&hit["salt"]).into(), |offset| format!("{offset:064x}"));
                assert_eq!(result.get("offset").unwrap_or(&result["salt"]), &format!("0x{number}"));
                assert_eq!(
                    [&result["lambda_power"], &result["negated"]],
                    [&hit["lambda_power"], &hit["negated"]]
                );
            }
        }
    }
}

/// The emulated warp is slow to compile, so it takes the sample and the others every vector.
#[test]
fn every_variant_gives_the_known_answers() {
    Folder::new().run("selftest vanity --seed 1 --full --device cpu").exits(0);
    for flags in ["keccak-plain --full", "keccak-sliced"].into_iter().filter(|_| has_opencl()) {
        Folder::new()
            .run(&format!("selftest vanity --seed 1 --device opencl --kernel {flags}"))
            .exits(0);
    }
}

#[test]
fn no_tunable_and_no_number_of_devices_changes_the_hits() {
    if !has_opencl() {
        return;
    }
    let [accounts, salts] = sweeps();
    let settings = [
        (&accounts, "opencl --set inversion-rows=1 --set items-per-unit=2048"),
        (&accounts, "all --set inversion-rows=16 --set streams=3"),
        (&salts, "all --set salt-unroll=7 --set group=32 --set items-per-unit=384"),
    ];
    for ((search, hits), setting) in settings {
        let folder = Folder::new();
        let mut command = folder.command(&format!("{search} --device {setting}"));
        // Two small cards, where the driver is PoCL.
        command.envs([
            ("POCL_DEVICES", "pthread pthread"),
            ("POCL_MEMORY_LIMIT", "1"),
            ("POCL_MAX_WORK_GROUP_SIZE", "256"),
        ]);
        assert_eq!(
            addresses(&Ran::of(&mut command).exits(0).objects()),
            addresses(hits),
            "{setting}"
        );
    }
}

#[test]
fn an_offset_that_cancels_the_key_costs_none_of_its_neighbours() {
    let row = rows(&VECTORS["split"]).iter().find(|row| row["private"].is_null()).unwrap();
    let (high, low) = text(&row["offset"]).split_at(56);
    let cancelling = u32::from_str_radix(low, 16).unwrap();
    // The keys -k and k have the same six images, so only plain offsets can span both sides.
    let ranges =
        [(3, "--span 4", 3 * 6), (0, "--span 4", 3 * 6), (3, "--span 7 --plain-offsets", 6)];
    for device in device_kinds() {
        for (before, span, count) in ranges {
            let flags = format!(
                "--device {device} --public-key {} --start 0x{high}{:08x} {span}",
                text(&row["seed_public"]),
                cancelling - before
            );
            let found = Folder::new()
                .run(&format!("vanity account --json --all --bits 0=0 {flags}"))
                .exits(0)
                .objects();
            assert_eq!(found.len(), count, "{flags}");
            assert!(addresses(&found).contains(&text(&VECTORS["keys"][0]["address"])));
        }
    }
}

#[test]
fn a_wrong_kernel_ends_in_status_4_and_never_in_no_match() {
    if !has_opencl() {
        return;
    }
    const HASH: &str = "derive(subgroup, s, MESSAGE_LANES);";
    const TEST: &str = "is_sought(subgroup, parameters, ranges, s)";
    // The start-up check tries the job's two ends, and salts of its own.
    let later = "counter - 0x10000 < 0x1e0000";
    let faults = [
        (HASH, format!("s[0].a ^= get_local_id(0) % 32 == 13; {HASH}"), "start-up check"),
        (HASH, format!("s[0].a ^= counter >> 31; {HASH}"), "start-up check"),
        (HASH, format!("s[0].a ^= {later} && counter % 100 == 0; {HASH}"), ""),
        (TEST, format!("{TEST} && !({later} && counter % 10 == 0)"), ""),
        (TEST, format!("({TEST} || counter == 0x123456)"), "falsely reports"),
    ];
    for (right, wrong, cause) in faults {
        let folder = Folder::new();
        folder.spoil_kernel("vanity/salts.cl", right, &wrong);
        let flags = "--prefix deadbeef00 --start 0 --span 0x200000 --device opencl --kernel keccak-plain --kernel-dir kernels";
        let ran = folder.run(&format!("{} {flags}", create2())).exits(4).says(cause);
        assert_eq!(ran.stderr.contains("start-up check"), cause == "start-up check", "{ran:?}");
        assert_eq!(ran.stdout + &folder.read(RESULTS), "", "{wrong}");
    }
}

#[test]
fn a_wrong_curve_gives_no_key_and_another_device_does_the_work() {
    if !has_opencl() {
        return;
    }
    let folder = Folder::new();
    folder.spoil_kernel("vanity/curve.h", "0x719501ee", "0x719501ef");
    let flags = "--kernel-dir kernels --kernel keccak-plain";
    assert_eq!(
        folder.run(&format!("vanity account --prefix c0 --device opencl {flags}")).exits(4).stdout,
        ""
    );
    assert_eq!(std::fs::read_dir(folder.join("keys")).unwrap().count(), 1, "only .gitignore");
    let [(search, hits), _] = sweeps();
    let ran = folder.run(&format!("{search} --device all --kernel-dir kernels")).exits(0);
    assert_eq!(addresses(&ran.objects()), addresses(hits));
}
