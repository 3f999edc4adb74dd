//! `quern selftest`.

use std::collections::BTreeSet;
use std::sync::Arc;

use quern::device::{Device, DeviceInfo};
use quern::internals::factor::{Factor, FactorJob, KnownFactor};
use quern::scheduler::{Job, Shape};
use quern::workloads::{Probe, Workload, built_in};

use crate::common::{Folder, has_opencl};
use crate::{drop_reports, is_pocl};

#[test]
fn every_variant_of_the_built_in_device_passes() {
    let rows = Folder::new()
        .run("selftest --device cpu --seed 7 --json")
        .exits(0)
        .says("--seed 7")
        .objects();
    let variants = built_in().into_iter().flat_map(|workload| workload.variants());
    let names: Vec<_> =
        variants.filter(|variant| variant.is_host()).map(|variant| variant.name).collect();
    assert_eq!(rows.iter().map(|row| &row["kernel"]).collect::<Vec<_>>(), names);
    for row in rows {
        assert!(
            row["result"] == "passed" && row["known_answers"] != 0 && row["comparisons"] != 0,
            "{row}"
        );
    }
}

#[test]
fn a_kernel_that_is_wrong_at_one_place_is_named_with_its_case() {
    if has_opencl() {
        let folder = Folder::new();
        let selftest =
            || folder.run("selftest --kernel limbs87 --kernel-dir kernels --device opencl");
        drop_reports(&folder, "false");
        assert!(selftest().exits(0).stdout.contains("passed"));
        // From 2^31 on, a report is from a ring, and its second word is no index.
        drop_reports(&folder, "reported == 131072 && (row) < 1u << 31");
        let ran =
            selftest().exits(4).says("kernel limbs87 on device 0").says("as candidate 131072");
        assert!(ran.stdout.contains("FAILED"));
    }
}

#[test]
fn a_kernel_that_does_not_compile_fails_and_none_at_all_is_no_pass() {
    let folder = Folder::new();
    folder.run("selftest --kernel limbs87 --device cpu").exits(3).says("no kernel can run");
    if has_opencl() {
        folder.write("kernels/common/reports.h", "#error spoilt");
        folder
            .run("selftest --kernel limbs87 --kernel-dir kernels --device opencl")
            .exits(4)
            .says("spoilt");
        let ran = folder.run("selftest --kernel hybrid79 --no-fp64 --device opencl").exits(3);
        assert!(ran.stdout.contains("skipped: it uses fp64"), "{ran:?}");
    }
}

#[test]
fn a_kernel_that_the_device_never_chooses_is_not_even_compiled() {
    if has_opencl() {
        let folder = Folder::new();
        // With every source spoilt, each kernel that reaches the compiler fails.
        folder.write("kernels/common/reports.h", "#error spoilt");
        let result = |flags| {
            let flags = format!("--portable --kernel-dir kernels --device 0 --json {flags}");
            let rows = folder.run(&format!("selftest vanity {flags}")).exits(4).objects();
            rows.into_iter().find(|row| row["kernel"] == "keccak-sliced").unwrap()["result"].take()
        };
        assert_eq!(result(""), "skipped");
        assert_eq!(result("--kernel keccak-sliced"), "failed");
    }
}

#[test]
fn a_kernel_that_never_ends_fails_at_the_deadline() {
    let folder = Folder::new();
    if is_pocl(&folder) {
        let reports = include_str!("../../kernels/common/reports.h");
        let endless = "#define report(to, row, n) while (atomic_or(&(to)->capacity, 0))";
        folder.write("kernels/common/reports.h", format!("{reports}\n{endless}\n"));
        folder
            .run("selftest --kernel limbs87 --kernel-dir kernels --device 0 --hang-deadline 300ms")
            .exits(4)
            .says("no answer for 300ms");
    }
}

#[test]
fn the_full_test_takes_every_known_factor_and_every_range() {
    assert_eq!(KnownFactor::built_in().count(), 3594);
    let cases = Factor.selftest_cases(true);
    let count = |key| cases.iter().filter(|case| case.job.build_key() == key).count();
    assert_eq!([count("Device linear"), count("Cpu linear")], [3594; 2]);
    assert!(count("Device lattice") > 1000 && count("Cpu lattice") > 100);
    let gpu = DeviceInfo {
        kind: quern::device::DeviceKind::Gpu,
        unified_memory: false,
        ..DeviceInfo::host()
    };
    let searches = Factor.whole_searches(&gpu, true);
    for (row, search) in
        include_str!("../../selftest/factor/complete-ranges.csv").lines().skip(1).zip(&searches)
    {
        let job: &FactorJob = search.job.expect();
        let factors: Vec<_> = search.hits.iter().map(|&hit| job.q(hit).to_string()).collect();
        assert_eq!(
            format!("{},{},{}", job.number().exponent(), job.bits().1, factors.join(" ")),
            row
        );
    }
    assert!(searches.len() >= 120);
}

#[test]
fn each_factoring_variant_meets_its_edges_with_a_large_cards_window() {
    let (job, window) = (Factor.bench_jobs().remove(2), 1 << 28);
    for variant in Factor.variants() {
        let shape = Shape { granule: window, most: window };
        let probe = Probe { job: &job, variant, device: &Device::host().info, shape, full: true };
        let place = |case: &quern::scheduler::Case| {
            let before = case.spans.iter().filter(|span| span.unit < case.hits[0].unit);
            before.map(|span| span.count).sum::<u64>() + case.hits[0].index
        };
        let places: BTreeSet<_> = Factor.edge_cases(&probe).iter().map(place).collect();
        assert!(
            [0, (1 << 18) - 1, 1 << 18, window - 1, window, 2 * window - 1]
                .iter()
                .all(|edge| places.contains(edge))
        );
        assert!((0..1024).all(|word| places.range(32 * word..32 * (word + 1)).count() > 0));

        let compared = |seed| Factor.comparisons(&probe, &mut fastrand::Rng::with_seed(seed));
        let outline = |seed| {
            compared(seed).iter().map(|(job, span)| (job.title(), *span)).collect::<Vec<_>>()
        };
        assert!(outline(1) == outline(1) && outline(1) != outline(2));
        assert_eq!(outline(1).len(), 36);
        let ends = |(job, span): &(Arc<dyn Job>, quern::scheduler::Span)| {
            [span.first, span.end() - 1].map(|index| {
                job.expect::<FactorJob>().q(quern::store::Candidate { unit: span.unit, index })
            })
        };
        let qs: BTreeSet<_> = compared(1).iter().flat_map(ends).collect();
        let top = 1u128 << variant.levels.end();
        assert!(
            qs.first() < Some(&(1 << 21)) && (top - (top >> 20)..top).contains(qs.last().unwrap())
        );
    }
}

/// The titles of the cases in a table, or its refusal.
fn read(table: impl AsRef<[u8]>) -> Result<BTreeSet<String>, String> {
    let folder = Folder::new();
    folder.write("mine.csv", table);
    let cases =
        Factor.read_cases(&folder.join("mine.csv")).unwrap().map_err(|error| error.to_string())?;
    Ok(cases.into_iter().map(|case| case.name).collect())
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let clean = "exponent,factor,bits,prime\n51916901,14887484297004863186953,74,1\n6050381,12100763,24,1\n";
    let names =
        ["M51916901 has the factor 14887484297004863186953", "W6050381 has the factor 12100763"];
    let utf16: Vec<_> = format!("\u{feff}{}", clean.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for table in [
        clean.into(),
        utf16,
        format!("\u{feff}My finds\n\n{}", clean.replace(',', ";")).replace('\n', "\r\n").into(),
        " Factor , EXPONENT\n\"14,887,484,297,004,863,186,953\", M51916901\n,\n# Wagstaff\n12100763,6050381.0".into(),
        format!("{clean}101399,{},38,0\n11,23,5,1\n", 202_799u64 * 811_193).into(),
    ] {
        assert_eq!(read(&table), Ok(names.map(String::from).into()), "{}", String::from_utf8_lossy(&table));
    }
}

#[test]
fn a_bad_row_is_refused_with_its_line() {
    for (row, words) in [
        ("51916901,1.48875E+22", "spreadsheet rounds"),
        ("51916901,14887484297004800000000", "15 digits"),
        ("51916901,103833803", "divides neither"),
        ("51916902,7", "must be prime"),
        ("#N/A,200087", "not a whole number"),
        ("51916901,0", "divides neither"),
        ("51916901", "not a whole number"),
        ("51916901,79228162514264337593543950337", "past the limits"),
    ] {
        let refusal =
            read(format!("exponent,factor\r\n100043,200087\r\n\r\n{row}\r\n")).unwrap_err();
        assert!(refusal.contains("line 4") && refusal.contains(words), "{refusal}");
    }
    assert!(read("100043,200087\n").unwrap_err().contains("exponent,factor"));
    assert!(read("exponent,factor\n").unwrap_err().contains("no prime factor"));
}

#[test]
fn the_users_factors_add_to_the_known_answers() {
    let folder = Folder::new();
    folder.write("mine.csv", "exponent,factor\n60003037,2880145777\n");
    let count = |flags| {
        let ran = folder.run(&format!("selftest --kernel cpu87 --device cpu --json {flags}"));
        ran.exits(0).objects()[0]["known_answers"].as_u64().unwrap()
    };
    assert_eq!(count("--factors mine.csv"), count("") + 2);
    folder.run("selftest --factors missing.csv").exits(2).says("no such file");
}
