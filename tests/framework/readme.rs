//! The README's commands, and the manual's links.

use std::path::Path;

use crate::common::Folder;

const README: &str = include_str!("../../README.md");

#[test]
fn each_command_runs_and_prints_what_the_readme_shows() {
    let blocks = README.split("```").skip(1).step_by(2);
    let (folder, mut ran) = (Folder::new(), 0);
    for line in blocks.filter_map(|block| block.strip_prefix("sh\n")).flat_map(str::lines) {
        let (command, comment) = line.split_once(" # ").unwrap_or((line, ""));
        if let Some((text, file)) =
            command.strip_prefix("echo '").and_then(|rest| rest.split_once("' > "))
        {
            folder.write(file.trim(), format!("{text}\n"));
        } else if let Some(arguments) =
            command.strip_prefix("quern ").or(command.strip_prefix("cargo run --release -- "))
        {
            let stdout = folder.run(arguments).exits(0).stdout;
            let shown = comment.strip_prefix("prints ").unwrap_or_default().to_lowercase();
            assert!(
                !stdout.is_empty() && stdout.to_lowercase().contains(shown.trim_end_matches('…')),
                "{line}: {stdout}"
            );
            ran += 1;
        } else {
            // CI runs the tests, and installs the package.
            assert!(
                ["cargo test", "cargo install --locked --path ."].contains(&command.trim()),
                "{line} is not tested"
            );
        }
    }
    assert!(ran >= 5, "only {ran} commands");
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect();
    for page in &pages {
        assert!(
            README.contains(&format!("(docs/{})", page.file_name().unwrap().display())),
            "{page:?}"
        );
    }
    for page in pages.iter().chain([&root.join("README.md")]) {
        let text = std::fs::read_to_string(page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(page.parent().unwrap().join(target).exists(), "{page:?} links to {target}");
        }
    }
}
